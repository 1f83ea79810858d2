"""One wake, from top to bottom."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

import structlog

from lamarck.agents import records
from lamarck.agents.turns import Turns
from lamarck.episodes import closing, keeping, log, opening
from lamarck.episodes.fallback import choose_harness
from lamarck.episodes.log import Episode, Result
from lamarck.episodes.message import Scoreboard, setup_of, wake_message
from lamarck.episodes.opening import Errand
from lamarck.episodes.selftest import self_test
from lamarck.episodes.verdicts import Verdict
from lamarck.genomes import layout
from lamarck.genomes.store import Genomes
from lamarck.jobs.work import Work
from lamarck.runs.runner import Runs, Terms
from lamarck.sandbox.spec import Launch
from lamarck.settings.live import LiveSettings
from lamarck_boot.tree import Tree
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money.accounts import wallet


@dataclass(frozen=True)
class Waker:
    db: Database
    settings: LiveSettings
    genomes: Genomes
    runs: Runs
    turns: Turns
    redactor: Callable[[], Redactor]
    scoreboard: Scoreboard
    work: Work
    _wakes: set[asyncio.Task[Episode]] = field(default_factory=set)

    async def wake(self, name: str, errand: Errand) -> Episode:
        """Raises only when no episode ran. Cancelling the caller leaves the episode to finish."""
        task = asyncio.create_task(self._in_turn(name, errand))
        self._wakes.add(task)
        task.add_done_callback(self._wakes.discard)
        return await asyncio.shield(task)

    async def catch_up(self) -> None:
        """Brings the board up to date. Every wake does so first."""
        await closing.catch_up(self.db, self.work)

    async def drain(self) -> None:
        await asyncio.gather(*self._wakes, return_exceptions=True)

    async def _in_turn(self, name: str, errand: Errand) -> Episode:
        structlog.contextvars.bind_contextvars(agent=name)
        async with self.turns.of(name):
            return await self._wake(name, errand)

    async def _wake(self, name: str, errand: Errand) -> Episode:
        db = self.db
        agent = await db.read(records.get_active, name)
        self.runs.require_started()
        revision = await self.settings.current()
        private = await asyncio.to_thread(self.genomes.private.load, name)

        async def test(files: Tree) -> Verdict:
            genome = layout.with_folder(files, layout.PRIVATE, private)
            scoreboard = await db.read(self.scoreboard, name, revision)
            return await self_test(self.runs, revision, genome, scoreboard, name, self.redactor())

        await self.runs.require_sandbox()
        await self.catch_up()
        choice = await choose_harness(db, self.genomes, name, test)
        setup = await asyncio.to_thread(setup_of, choice.genome.files)
        opened = await db.write(
            opening.open_episode, name, errand, choice, revision, self.scoreboard
        )
        episode_id = opened.news.episode
        structlog.contextvars.bind_contextvars(episode=episode_id)
        try:
            launch = Launch(
                run=episode_id,
                command=setup.entrypoint,
                genome=layout.with_folder(choice.genome.files, layout.PRIVATE, private),
                wake=wake_message(opened.news, setup, revision),
                wall_clock_seconds=opened.news.seconds,
                export=True,
                scratch=name,
            )
            launch = await self.work.equip(launch)
            terms = Terms(payer=wallet(name), cap=revision.economy.episode_cap)
            outcome = closing.redacted(await self.runs.run(launch, name, terms), self.redactor())
            episode = await closing.assess(db, episode_id, outcome, self.work)
            auto_apply = agent.auto_apply_patches
            if auto_apply is None:
                auto_apply = revision.settings.harness.auto_apply_patches
            remains = keeping.Remains(episode, outcome, choice.genome, private, auto_apply)
            await keeping.keep(db, self.genomes, self.redactor(), remains)
        except Exception:
            await closing.close_interrupted(db, episode_id, "the platform could not finish it")
            raise
        # News that a harness may never have got to read is told again.
        if episode.status is Result.OK:
            await db.write(opening.mark_read, opened)
        ended = await db.write(log.end, episode)
        facts = {"status": ended.status, "passed": ended.passed, "cost": to_text(ended.cost)}
        structlog.get_logger().info("episode.ended", **facts)
        if ended.job:
            await self.work.reread()
        return ended
