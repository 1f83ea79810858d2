"""The six gates, in order. The first that does not let a candidate through ends its trial."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from sqlalchemy import Connection

from lamarck.gates import custody, docket
from lamarck.gates.bench import Bench
from lamarck.gates.capabilities import capabilities_hold
from lamarck.gates.contest import contest, each_once
from lamarck.gates.evidence import Claim, Gate, GateResult, Standing, Trial, Version
from lamarck.gates.precheck import Clearance, precheck
from lamarck.gates.review import Reviewer
from lamarck.gates.sealed import SealedSet, open_gate_jobs
from lamarck.gates.settings import GateSettings
from lamarck.gates.subjects import Subject, behaviour_hash
from lamarck.genomes.store import Genomes
from lamarck.genomes.versions import Change
from lamarck.jobs import catalogue
from lamarck.jobs.records import Split
from lamarck.settings.live import LiveSettings, Revision
from lamarck_gateway.stop import StopMarker
from lamarck_ledger import flags
from lamarck_ledger.db import Database, now
from lamarck_ledger.errors import Conflict

type Say = Callable[[str], object]

_PATHS_SHOWN = 20


@dataclass(frozen=True)
class Proposal:
    candidate: Subject
    incumbent: Subject
    target: str
    claim: Claim = Claim.BETTER
    joined: bool = False  # Two splits: the gate jobs are sealed too.
    max_tasks: int | None = None  # Fewer than the settings allow, to fit a budget.

    def limits(self, settings: GateSettings) -> GateSettings:
        most = min(settings.max_tasks, self.max_tasks or settings.max_tasks)
        return settings.model_copy(update={"max_tasks": most})


@dataclass(frozen=True)
class Gauntlet:
    db: Database
    settings: LiveSettings
    stop: StopMarker
    genomes: Genomes
    bench: Bench
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(self, proposal: Proposal, say: Say = lambda line: None) -> Trial:
        """Asking again costs nothing that was already paid for, and cannot undo a veto."""
        async with self._one_at_a_time:
            revision = await self.settings.current()
            cleared = precheck(revision.settings.gates, self.stop.engaged(), proposal.target)
            if cleared.clearance is not Clearance.PROCEED:
                raise Conflict(cleared.reason)
            held = custody.examine(
                proposal.candidate.files, proposal.incumbent.files, proposal.target
            )
            if not held.outside and not held.rules:
                proposal = replace(
                    proposal, candidate=replace(proposal.candidate, files=held.files)
                )
            earlier = await self._open(proposal)
            review = earlier.result(Gate.REVIEW)
            if review and review.standing in (Standing.PASSED, Standing.FAILED):
                return earlier
            trial = earlier.model_copy(update={"gates": [_passed(Gate.PRECHECK, cleared.reason)]})
            async for result in self._gates(proposal, held, revision):
                trial.gates.append(result)
                say(f"{trial.candidate.name}, gate {len(trial.gates)}: {result.summary}")
                if not result.lets_through:
                    break
            await self.db.write(_conclude, trial)
            return trial

    async def sealed_test(self, proposal: Proposal, revision: Revision) -> GateResult:
        new, old = proposal.candidate, proposal.incumbent
        sealed = SealedSet(self.db, proposal.limits(revision.settings.gates), proposal.joined)
        run_pairs = partial(self.bench.pairs, new, old)
        return await sealed.test(run_pairs, new.identity, old.identity, proposal.claim)

    async def _gates(
        self, proposal: Proposal, held: custody.Custody, revision: Revision
    ) -> AsyncIterator[GateResult]:
        limits = proposal.limits(revision.settings.gates)
        run_pairs = partial(self.bench.pairs, proposal.candidate, proposal.incumbent)
        yield _custody(held, proposal)

        # To beat an incumbent that cannot start, say for want of a package, would prove nothing.
        sides = (proposal.candidate, Standing.FAILED), (proposal.incumbent, Standing.NO_VERDICT)
        for subject, standing in sides:
            if not (tested := await self.bench.stage.self_test(subject, revision)).stands:
                summary, details = (
                    f"{subject.name} does not run: {tested.cause}.",
                    [tested.traceback],
                )
                yield GateResult(
                    gate=Gate.NO_WORSE, standing=standing, summary=summary, details=details
                )
        work = await self.db.read(catalogue.of_split, Split.WORK)
        gate = await self.db.read(open_gate_jobs)
        yield await capabilities_hold(run_pairs, [*work, *gate], revision.settings.gates)

        if proposal.joined:
            summary = "There are few tasks, so the gate jobs join the sealed ones."
            yield GateResult(gate=Gate.BETTER, standing=Standing.JOINED, summary=summary)
        else:
            jobs = each_once(gate)[: limits.max_tasks]
            yield await contest(Gate.BETTER, run_pairs, jobs, proposal.claim, limits.alpha, limits)

        yield await self.sealed_test(proposal, revision)

        stage = self.bench.stage
        reviewer = Reviewer(stage.asker, stage.runs, revision.settings, stage.redactor())
        yield await reviewer.review(proposal.candidate, proposal.incumbent, proposal.target)

    async def _open(self, proposal: Proposal) -> Trial:
        new, old = proposal.candidate, proposal.incumbent
        base = await self._commit(old, None)
        trial = Trial(
            at=await self.db.read(now),
            target=proposal.target,
            claim=proposal.claim,
            candidate=await self._commit(new, base.commit),
            incumbent=base,
        )
        question = repr((new.identity, old.identity, proposal.claim.value))
        identity = hashlib.sha256(question.encode()).hexdigest()
        return await self.db.write(docket.open_trial, trial, identity, behaviour_hash(new.files))

    async def _commit(self, subject: Subject, parent: str | None) -> Version:
        summary = f"Put {subject.name} on trial"
        draft = await self.genomes.draft(
            "gates", subject.files, parent=parent, kind=Change.PROPOSAL, summary=summary
        )
        return Version(name=subject.name, commit=draft.commit)


def _passed(gate: Gate, summary: str) -> GateResult:
    return GateResult(gate=gate, standing=Standing.PASSED, summary=summary)


def _custody(held: custody.Custody, proposal: Proposal) -> GateResult:
    standing, paths = Standing.OWNER, held.rules or held.outside or held.inside
    if held.rules:
        summary = "It changes the rules, which only you may do. Nothing was applied."
    elif held.outside:
        summary = (
            f"It changes more than {proposal.target}. Nothing was applied. "
            "`--target genome` tries all of it as one change."
        )
    elif not held.inside:
        standing, summary = Standing.FAILED, f"It changes nothing in {proposal.target}."
    else:
        standing, summary = Standing.PASSED, f"It stays within its target, {proposal.target}."
    return GateResult(
        gate=Gate.CUSTODY, standing=standing, summary=summary, details=paths[:_PATHS_SHOWN]
    )


def _conclude(conn: Connection, trial: Trial) -> None:
    docket.announce(conn, trial)
    last = trial.gates[-1]
    if last.standing is Standing.OWNER:
        summary = (
            f"Trial {trial.id} waits for you at the {last.gate} gate: `lamarck trials {trial.id}`."
        )
        flags.raise_flag(conn, f"trial_{last.gate}", summary, key=f"trial:{trial.id}")
