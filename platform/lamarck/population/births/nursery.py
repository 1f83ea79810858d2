"""One birth, from top to bottom, and the ways to ask for one."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from random import Random

import structlog

from lamarck.agents.records import Agent
from lamarck.agents.turns import Turns
from lamarck.episodes.message import Scoreboard
from lamarck.gates import champion as promotion
from lamarck.gates.subjects import behaviour_hash
from lamarck.genomes import layout, template, versions
from lamarck.genomes.store import Genomes
from lamarck.genomes.versions import Change, Version
from lamarck.mutation import knobs
from lamarck.mutation.mutator import Mutated, Mutator
from lamarck.population.births import (
    ancestry,
    evidence,
    inheritance,
    intents,
    merit,
    overlay,
    requests,
)
from lamarck.population.births.delivery import Newborn, deliver
from lamarck.population.births.order import Order, Refused
from lamarck.population.births.vetting import Vet, Vetted
from lamarck.runs.asking import Asker
from lamarck.runs.runner import Runs
from lamarck.settings.live import LiveSettings, Revision
from lamarck_boot.tree import Tree
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

log = structlog.get_logger()


@dataclass(frozen=True)
class Nursery:
    db: Database
    settings: LiveSettings
    genomes: Genomes
    runs: Runs
    turns: Turns
    asker: Asker
    redactor: Callable[[], Redactor]
    scoreboard: Scoreboard
    random: Random
    # One birth at a time for each parent, so that the next sees what the last one tried.
    _queues: Turns = field(default_factory=Turns)

    async def bear(self, order: Order) -> Agent:
        async with self._queues.of(order.parent or ""):
            return await self._bear(order)

    async def breed(self, parent: str) -> Agent:
        """A mutated child, on the platform's initiative. Raises Refused when a rule forbids it."""
        return await self.bear(Order("platform", parent=parent, mutate=True))

    async def found(
        self, count: int = 1, *, champion: bool = False, seed: int | None = None
    ) -> list[Agent]:
        """As many of these mutated founders as the rules allow."""
        promoted = await self.db.read(promotion.current)
        best = await self.db.read(merit.champion) if champion and not promoted else None
        version = (await self.db.read(versions.head, best)).commit if best else None
        founders = []
        for left in range(count, 0, -1):
            order = Order(
                "platform",
                version=version,
                promoted=promoted,
                seed=seed,
                mutate=True,
                founders_left=left,
            )
            try:
                founders.append(await self.bear(order))
            except Refused as refusal:
                log.info("a founder was refused", why=str(refusal))
        return founders

    async def carry_out(self, parent: str) -> Agent | None:
        """The child that this agent asked for, if it did and the rules still allow it."""
        async with self._queues.of(parent):
            if (order := await self.db.read(requests.pending, parent)) is None:
                return None
            try:
                return await self._bear(order)
            except Refused as refusal:
                await self.db.write(requests.refuse, parent, str(refusal))
            # A stop, or settings that do not parse: the request stands until it can be heard.
            except LamarckError as error:
                log.warning("a birth was put off", parent=parent, why=str(error))
        return None

    async def carry_out_pending(self) -> list[Agent]:
        waiting = await self.db.read(requests.parents_waiting)
        return [child for parent in waiting if (child := await self.carry_out(parent))]

    async def recover(self) -> None:
        for name in await self.db.read(intents.unfinished):
            await self._abandon(name)

    async def _bear(self, order: Order) -> Agent:
        if order.by != "owner":
            self.runs.require_started()
        name = await self.db.write(intents.begin, order, await self.settings.current())
        try:
            newborn = await self._conceive(name, order, await self.settings.current())
            private = layout.inside(order.files, layout.PRIVATE)
            await asyncio.to_thread(self.genomes.private.save, name, private)
            if order.by != "owner":
                self.runs.require_started()
            revision = await self.settings.current()
            agent = await self.db.write(deliver, order, newborn, revision)
        except BaseException:
            await self._abandon(name)
            raise
        await self.genomes.publish(newborn.draft)
        return agent

    async def _abandon(self, name: str) -> None:
        # As a write, this waits for a delivery that was only cancelled, and so still happens.
        if name in await self.db.write(intents.unfinished):
            self.genomes.private.erase(name)
            await self.db.write(intents.end, name)

    async def _conceive(self, name: str, order: Order, revision: Revision) -> Newborn:
        redactor = self.redactor()
        start = await self._starting_point(order)
        source = start.agent if start else None
        files = await self._unmutated(order, start)
        if order.files:
            await asyncio.to_thread(overlay.require_whole, files, revision.settings.sandbox)

        vet = Vet(self.db, self.runs, self.turns, revision, self.scoreboard, redactor, source)
        # What the owner gives a founder is tested at its first wake, like any edit.
        vetted = await vet.first_that_stands(files) if start else Vetted(files)
        seed = self.random.getrandbits(32) if order.random_seed is None else order.random_seed
        mutated = Mutated(vetted.files)
        if order.mutate:
            found, operators = await evidence.gather(
                self.db, self.genomes, redactor, order, source, revision.settings, seed
            )
            is_repeat = partial(self._is_repeat, order)
            mutator = Mutator(revision.settings, self.asker, redactor, found, vet.stands, is_repeat)
            mutated = await mutator.mutate(vetted.files, operators, seed)

        origin = _origin(order, source, mutated.origin, fell_back=vetted.set_aside is not None)
        files = await self._with_ancestry(name, order, origin, mutated.files, revision)
        summary = f"Birth from {order.parent}" if order.parent else "Founding"
        draft = await self.genomes.draft(
            name,
            files,
            parent=start.commit if start else order.promoted,
            kind=Change.BIRTH,
            summary=f"{summary} ({origin})",
        )
        is_reference = layout.inside(files, layout.HARNESS) == template.reference_harness()
        return Newborn(
            draft=draft,
            source=source,
            origin=origin,
            knobs=await asyncio.to_thread(knobs.values_of, files),
            behaviour=await asyncio.to_thread(behaviour_hash, files),
            self_tested=bool(start or mutated.origin) and not is_reference,
            set_aside=vetted.set_aside,
            attempts=mutated.attempts,
            random_seed=seed,
        )

    async def _is_repeat(self, order: Order, files: Tree) -> bool:
        """The owner may want twins. Nobody else pays twice to learn about one genome."""
        if order.by == "owner":
            return False
        return await self.db.read(evidence.was_born, await asyncio.to_thread(behaviour_hash, files))

    async def _starting_point(self, order: Order) -> Version | None:
        if order.parent is not None:
            return await self.db.read(versions.head, order.parent)
        if order.version is not None:
            return await self.db.read(versions.by_commit, order.version)
        return None

    async def _unmutated(self, order: Order, start: Version | None) -> Tree:
        if order.promoted:
            champion = template.founder_genome((await self.genomes.at(order.promoted)).files)
            return template.laid_over(champion, order.files)
        if start is None:
            return template.founder_genome(order.files, order.style)
        genome = await self.genomes.at(start.commit)
        files = await asyncio.to_thread(inheritance.inherited, genome.files, self.redactor())
        files = inheritance.with_unfinished(files, start.agent, order.unfinished)
        return template.laid_over(files, order.files)

    async def _with_ancestry(
        self, name: str, order: Order, origin: str, files: Tree, revision: Revision
    ) -> Tree:
        family = await self.db.read(ancestry.family_of, order.parent)
        model = ancestry.writer(revision.settings, order.by)
        summary = await ancestry.summarise(self.asker, model, family, files)
        text = self.redactor().redact(ancestry.document(name, origin, family, summary))
        return layout.with_file(files, layout.ANCESTRY, text.encode(errors="replace"))


def _origin(order: Order, source: str | None, mutation: str | None, *, fell_back: bool) -> str:
    parts = []
    if order.parent is None:
        original = "the champion" if order.promoted else source
        parts.append(f"copy of {original}" if original else "founder")
    if order.style:
        parts.append(f"{order.style.lower()} style")
    if order.files:
        parts.append("the owner's files")
    if fell_back:
        parts.append("an earlier harness")
    if mutation:
        parts.append(mutation)
    return ", ".join(parts) or "no mutation"
