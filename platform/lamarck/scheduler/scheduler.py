"""Who has the colony: a lasting server's endless shift, or a `lamarck run` that takes over."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.population.births.order import Refused
from lamarck.scheduler import admission, agenda, plateau, track
from lamarck.scheduler.halts import Cause, Halt
from lamarck.scheduler.shift import POLL_SECONDS, Crew, Orders, Prepare, Shift, has_jobs
from lamarck.scheduler.upkeep import logged
from lamarck_ledger.db import now
from lamarck_ledger.errors import Conflict

# A run waits this long for an agent that rests after failing.
_PATIENCE_SECONDS = 10
# Attempts on a failing provider before a run gives up: seconds at first, later many minutes.
_ATTEMPTS_AT_FIRST, _ATTEMPTS_LATER = 3, 10


class Scheduler:
    def __init__(self, crew: Crew) -> None:
        self.crew = crew
        self._lasting = False
        self._endless: asyncio.Task[None] | None = None
        self._taken_over = False
        self._shift: Shift | None = None
        self._told_of_plateau = False

    def stay_up(self) -> None:
        self._lasting = True
        if not self._taken_over:
            self._endless = asyncio.create_task(self._for_ever())

    async def close(self) -> None:
        self._lasting = False
        await self._pause()
        if self._shift:
            await self._shift.finish()
        await self.crew.dispatcher.drain()

    @asynccontextmanager
    async def taken_over(self) -> AsyncIterator[None]:
        """Meanwhile only `run` starts wakes."""
        if self._taken_over:
            raise Conflict("Another `lamarck run` has this colony. Wait for it to end.")
        self._taken_over = True
        try:
            await self._pause()
            yield
        finally:
            self._taken_over = False
            if self._lasting:
                self.stay_up()

    async def run(self, episodes: int | None, seconds: float | None, prepare: Prepare) -> Halt:
        """`prepare` is awaited once, before the first birth or wake. With neither, it never is."""
        crew = self.crew
        await self._end_plateau()
        crew.dispatcher.outage.worked()
        await crew.db.write(track.end_rest)  # The owner may just have mended the cause.
        orders = Orders(hurry=True, episodes=episodes, seconds=seconds)
        shift = self._shift = Shift(crew, orders, prepare)
        await self._resume()
        if halt := await self._populate(shift):
            return halt
        jobs_before = crew.dispatcher.jobs_done
        while True:
            halt = await shift.work()
            wait = await self._worth_waiting(shift, halt, crew.dispatcher.jobs_done > jobs_before)
            if wait is None:
                if halt.cause is Cause.PLATEAU:
                    await crew.db.write(plateau.pause)
                return halt
            await asyncio.sleep(min(wait, POLL_SECONDS))

    async def _resume(self) -> None:
        await self.crew.upkeep.resume()
        await self.crew.dispatcher.nursery.carry_out_pending()

    async def _populate(self, shift: Shift) -> Halt | None:
        """Founds a population if there is none, and if it would have something to do."""
        db, revision = self.crew.db, await self.crew.settings.current()
        if await db.read(records.living):
            return None
        await self.crew.upkeep.keep_board(revision)
        halt = await db.read(admission.work_halt, revision)
        if halt and (not shift.orders.episodes or await db.read(has_jobs)):
            return shift.explained(halt)
        await shift.get_ready()
        try:
            await self.crew.breeder.found(revision)
        except Refused as refusal:
            raising = "Raise it with `lamarck set budget.total USD`."
            return Halt(Cause.BUDGET, f"No founder could be made. {refusal} {raising}")
        return None

    async def _worth_waiting(self, shift: Shift, halt: Halt, has_worked: bool) -> float | None:
        if halt.cause is Cause.PROVIDER:
            attempts = _ATTEMPTS_LATER if has_worked else _ATTEMPTS_AT_FIRST
            return halt.seconds if self.crew.dispatcher.outage.level < attempts else None
        if halt.seconds is not None and halt.seconds <= _PATIENCE_SECONDS:
            return halt.seconds
        # A standing colony lives by its schedules, so it is worth waiting for them until the end.
        standing = (await self.crew.settings.last_valid()).settings.population.preset == "standing"
        if standing and halt.cause is Cause.NO_WORK and shift.seconds_left is not None:
            wait = await self.crew.db.read(_seconds_to_next_wake)
            return wait if wait is not None and wait < shift.seconds_left else None
        return None

    async def _for_ever(self) -> None:
        shift = self._shift = Shift(self.crew, Orders())
        await logged("starting the scheduler", self._resume())
        await logged("counting the plateau", self._recall_plateau())
        while True:
            await logged("the scheduler", self._work(shift))
            await asyncio.sleep(POLL_SECONDS)

    async def _work(self, shift: Shift) -> None:
        halt = await shift.work()
        if halt.cause is not Cause.PLATEAU:
            return
        db = self.crew.db
        await db.write(plateau.pause)
        if await db.write(plateau.owner_has_acted):
            await self._end_plateau()
        elif not self._told_of_plateau:
            self._told_of_plateau = True
            await db.write(plateau.tell_owner, halt.message)

    async def _recall_plateau(self) -> None:
        self.crew.dispatcher.plateau = await self.crew.db.read(plateau.recalled)

    async def _end_plateau(self) -> None:
        self.crew.dispatcher.plateau = await self.crew.db.write(plateau.begin_afresh)
        self._told_of_plateau = False

    async def _pause(self) -> None:
        if endless := self._endless:
            self._endless = None
            endless.cancel()
            await asyncio.wait([endless])


def _seconds_to_next_wake(conn: Connection) -> float | None:
    soonest = agenda.soonest(conn)
    return None if soonest is None else soonest - now(conn)
