"""`lamarck run`: work, breed and select until something ends it, then report."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.owner.progress import Follower, Tell
from lamarck.owner.run_report import RunReport, Stop, finalists, report_on_run
from lamarck.runs.runner import Runs
from lamarck.scheduler.halts import Cause
from lamarck.scheduler.scheduler import Scheduler
from lamarck.scheduler.tables import bookmark, move_bookmark
from lamarck.settings.known_secrets import KnownSecrets
from lamarck.settings.live import LiveSettings
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

_PROVED = "proved"
_WORTH_A_PROOF = ("episode.ended", "jobs.added", "genome.changed")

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
    secrets: KnownSecrets

    async def run(self, plan: RunPlan, tell: Tell = lambda progress: None) -> RunReport:
        """Raises only when it cannot begin. If cancelled, the episodes under way still finish."""
        began = time.monotonic()
        settings = (await self.settings.current()).settings
        if problem := self.secrets.unset_keys(settings).get(settings.default_alias):
            raise LamarckError(problem)
        self.runs.require_started()
        await self.runs.require_sandbox()
        async with self.scheduler.taken_over():
            follower = await Follower.from_now(self.db, tell)
            proving = _Proving(self.db, self.prover if plan.prove else None, follower.say)
            try:
                seconds = plan.minutes and plan.minutes * 60
                working = self.scheduler.run(plan.episodes, seconds, proving.reserve)
                halt = await follower.during(working)
                proof = None
                if halt.cause not in (Cause.STOPPED, Cause.SETTINGS, Cause.PROVIDER):
                    proof = await proving.prove()
            finally:
                await asyncio.shield(proving.release())
            stop = Stop(cause=halt.cause, message=halt.message)
            return await self.db.read(
                report_on_run, stop, follower.totals, time.monotonic() - began, proof
            )


@dataclass
class _Proving:
    """A pilot and a proof cost money, so a run that finds nothing new pays for neither."""

    db: Database
    prover: Prover | None
    say: Say
    reserved: bool = False

    async def reserve(self) -> None:
        if self.prover and not self.reserved:
            self.reserved = True
            await self.prover.reserve(self.say)

    async def prove(self) -> BaseModel | None:
        """The run's own report is not lost with a proof that could not be finished."""
        if not self.prover or not (best := await self.db.read(finalists)):
            return None
        if not await self.db.read(_has_news):
            self.say("Nothing has changed since the last proof, so it is not repeated.")
            return None
        try:
            await self.reserve()
            proof = await self.prover.prove(best, self.say)
        except LamarckError as error:
            self.say(f"The finalists could not be tested. {error}")
            return None
        if proof:
            await self.db.write(_note_proof)
        return proof

    async def release(self) -> None:
        if self.prover:
            await self.prover.release()


def _has_news(conn: Connection) -> bool:
    return bool(events.after(conn, bookmark(conn, _PROVED), kinds=_WORTH_A_PROOF, limit=1))


def _note_proof(conn: Connection) -> None:
    move_bookmark(conn, _PROVED, events.latest_id(conn))
