"""`lamarck run`: work, breed and select until something ends it, then report."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel

from lamarck.owner.progress import Follower, Tell
from lamarck.owner.run_report import RunReport, Stop, finalists, report_on_run
from lamarck.runs.runner import Runs
from lamarck.scheduler.halts import Cause
from lamarck.scheduler.scheduler import Scheduler
from lamarck.settings.live import LiveSettings
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

type Say = Callable[[str], None]


class Prover(Protocol):
    """Puts a run's best agents through the gates, with money set aside before the run."""

    async def reserve(self, say: Say) -> object: ...

    async def prove(self, finalists: list[str], say: Say) -> BaseModel | None:
        """`finalists` are agents, best first. The result has a `summary`, a list of lines."""

    async def release(self) -> None:
        """Gives back what is still set aside. It is called last, whatever happened."""


@dataclass(frozen=True)
class RunPlan:
    episodes: int | None = None
    minutes: float | None = None
    prove: bool = True


@dataclass(frozen=True)
class RunActions:
    db: Database
    settings: LiveSettings
    runs: Runs
    scheduler: Scheduler
    prover: Prover

    async def run(self, plan: RunPlan, tell: Tell = lambda progress: None) -> RunReport:
        """Raises only when it cannot begin. If cancelled, the episodes under way still finish."""
        began = time.monotonic()
        await self.settings.current()
        self.runs.require_started()
        await self.runs.require_sandbox()
        async with self.scheduler.taken_over():
            follower = await Follower.from_now(self.db, tell)
            prover = self.prover if plan.prove else None
            try:
                if prover:
                    await prover.reserve(follower.say)
                seconds = plan.minutes and plan.minutes * 60
                halt = await follower.during(self.scheduler.run(plan.episodes, seconds))
                proof = None
                if prover and halt.cause not in (Cause.STOPPED, Cause.SETTINGS, Cause.PROVIDER):
                    proof = await self._prove(prover, follower.say)
            finally:
                if prover:
                    await asyncio.shield(prover.release())
            stop = Stop(cause=halt.cause, message=halt.message)
            return await self.db.read(
                report_on_run, stop, follower.totals, time.monotonic() - began, proof
            )

    async def _prove(self, prover: Prover, say: Say) -> BaseModel | None:
        """The run's own report is not lost with a proof that could not be finished."""
        try:
            return await prover.prove(await self.db.read(finalists), say)
        except LamarckError as error:
            say(f"The finalists could not be tested. {error}")
            return None
