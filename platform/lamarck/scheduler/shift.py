"""The scheduler's loop: keep time, fill the free slots, and stop when nothing is left to do."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.episodes.opening import Errand
from lamarck.jobs import board
from lamarck.jobs.claims import next_needs_files
from lamarck.runs.runner import Runs
from lamarck.scheduler import admission, agenda, funds, halts
from lamarck.scheduler.admission import Admitted, Dealing
from lamarck.scheduler.breeding import Breeder
from lamarck.scheduler.dispatch import Dispatcher
from lamarck.scheduler.halts import Cause, Halt
from lamarck.scheduler.upkeep import Chore, Upkeep, logged
from lamarck.scheduler.wakes import Wake
from lamarck.settings.file import BadSettings
from lamarck.settings.live import LiveSettings, Revision
from lamarck_ledger.db import Database
from lamarck_ledger.errors import Conflict

POLL_SECONDS = 1.0

type Prepare = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Crew:
    """What every shift works with."""

    db: Database
    settings: LiveSettings
    runs: Runs
    dispatcher: Dispatcher
    upkeep: Upkeep
    breeder: Breeder
    random: Random
    breeding: Chore = field(default_factory=lambda: Chore("breeding"))


@dataclass(frozen=True)
class Orders:
    hurry: bool = False  # Deal out jobs in a standing colony too, without waiting for schedules.
    episodes: int | None = None
    seconds: float | None = None


@dataclass
class Shift:
    crew: Crew
    orders: Orders
    prepare: Prepare | None = None  # Until it has been done.
    started: int = 0
    _began: float = field(default_factory=time.monotonic)
    _turns: dict[asyncio.Task[None], str] = field(default_factory=dict)
    _bred_after: int = -1
    _rescued_after: int = -1

    @property
    def seconds_left(self) -> float | None:
        limit = self.orders.seconds
        return None if limit is None else self._began + limit - time.monotonic()

    async def work(self) -> Halt:
        """Returns once nothing runs and nothing more can start."""
        while True:
            was_busy = self._under_way()
            halt = await self._pass()
            if under_way := self._under_way():
                await asyncio.wait(
                    under_way, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            elif halt and not was_busy:
                return halt

    async def get_ready(self) -> None:
        """Its time does not count against the shift's."""
        if prepare := self.prepare:
            self.prepare = None
            await prepare()
            self._began = time.monotonic()

    async def finish(self) -> None:
        if under_way := self._under_way():
            await asyncio.wait(under_way)

    def _under_way(self) -> list[asyncio.Task[Any]]:
        chores = (self.crew.breeding, self.crew.upkeep.culling)
        working = (chore.task for chore in chores if chore.busy and chore.task)
        return [*self._turns, *self.crew.dispatcher.running, *working]

    async def _pass(self) -> Halt | None:
        crew, dispatcher = self.crew, self.crew.dispatcher
        revision, halt = await self._colony_halt()
        await crew.upkeep.keep_board(revision)
        running = halt is None and not dispatcher.outage.is_on
        await crew.upkeep.keep_time(revision, dispatcher.ended, running=running)
        if halt := halt or self._limit():
            return halt
        if wait := dispatcher.outage.seconds_left:
            return halts.outage(wait, dispatcher.outage.cause)

        dealing = await self._dealing(revision)
        breeds = dealing is Dealing.JOBS_BY_PROMISE and revision.settings.scheduler.breed
        busy = {*self._turns.values(), *dispatcher.running.values()}
        admitted = Admitted()
        if (slots := self._slots(revision, len(busy))) > 0:
            admitted = await crew.db.read(
                admission.admit, revision, slots, busy, dealing, crew.random
            )
        if self.prepare and (admitted.due or admitted.dealt):
            await self.get_ready()
            return None  # It may have spent money, so they are admitted anew.
        await self._start(admitted, revision)
        if admitted.due or admitted.dealt:
            if breeds and self._bred_after != dispatcher.ended and not self._limit():
                self._bred_after = dispatcher.ended
                self.crew.breeding.start(partial(crew.breeder.breed_if_due, revision))
            return None
        if breeds and not self._under_way() and await self._rescue(admitted, revision):
            return None
        return self._why_idle(admitted, revision)

    async def _colony_halt(self) -> tuple[Revision, Halt | None]:
        try:
            revision = await self.crew.settings.current()
        except BadSettings as error:
            return await self.crew.settings.last_valid(), Halt(Cause.SETTINGS, str(error))
        try:
            self.crew.runs.require_started()
        except Conflict as error:
            return revision, Halt(Cause.STOPPED, str(error))
        return revision, await self.crew.db.read(funds.colony_halt)

    def _limit(self) -> Halt | None:
        if self.orders.episodes is not None and self.started >= self.orders.episodes:
            return halts.EPISODES_DONE
        if self.seconds_left is not None and self.seconds_left <= 0:
            return halts.TIME_IS_UP
        return None

    def _slots(self, revision: Revision, busy: int) -> int:
        most = 1 if self.crew.dispatcher.outage.is_on else revision.settings.scheduler.concurrency
        wanted = self.orders.episodes
        return most - busy if wanted is None else min(most - busy, wanted - self.started)

    async def _dealing(self, revision: Revision) -> Dealing:
        if self.orders.episodes and not await self.crew.db.read(has_jobs):
            return Dealing.IN_TURN
        if revision.settings.population.preset == "standing":
            return Dealing.JOBS_IN_TURN if self.orders.hurry else Dealing.NONE
        return Dealing.NONE if self._on_a_plateau(revision) else Dealing.JOBS_BY_PROMISE

    def _on_a_plateau(self, revision: Revision) -> bool:
        patience = revision.settings.scheduler.plateau_episodes
        is_experiment = revision.settings.population.preset == "experiment"
        return is_experiment and self.crew.dispatcher.plateau.reached(patience)

    async def _start(self, admitted: Admitted, revision: Revision) -> None:
        for name in admitted.due:
            wakes, errand = await self.crew.db.write(_take, name, revision, self.orders.hurry)
            if wakes:
                self._begin(name, errand, wakes)
        for name in admitted.dealt:
            self._begin(name, Errand(next_job=True), [])

    def _begin(self, name: str, errand: Errand, wakes: list[Wake]) -> None:
        async def turn() -> None:
            if not await self.crew.dispatcher.take_turn(name, errand, wakes):
                self.started -= 1

        self.started += 1
        task = asyncio.create_task(logged("a turn", turn()))
        self._turns[task] = name
        task.add_done_callback(self._turns.pop)

    async def _rescue(self, admitted: Admitted, revision: Revision) -> bool:
        """At most once for each job done, so that newborns who cannot work either are the last."""
        jobs_done = self.crew.dispatcher.jobs_done
        curable = any(halt.cause in (Cause.BROKE, Cause.NO_WORK) for halt in admitted.halts)
        if not curable or self._rescued_after == jobs_done:
            return False
        if await self.crew.db.read(admission.work_halt, revision):
            return False
        self._rescued_after = jobs_done
        self.crew.breeding.start(partial(self.crew.breeder.bring_fresh_blood, revision))
        return True

    def _why_idle(self, admitted: Admitted, revision: Revision) -> Halt:
        if self._on_a_plateau(revision):
            return halts.plateau(self.crew.dispatcher.plateau.jobs_without_a_gain)
        if passing := [halt for halt in admitted.halts if halt.seconds is not None]:
            soonest = min(passing, key=lambda halt: halt.seconds or 0)
            outage = self.crew.dispatcher.outage
            return halts.outage(soonest.seconds or 0, outage.cause) if outage.is_on else soonest
        return self.explained(next(iter(admitted.halts), halts.NO_WORK))

    def explained(self, halt: Halt) -> Halt:
        problem = self.crew.upkeep.generator_problem
        return Halt(Cause.NO_WORK, problem) if halt is halts.NO_WORK and problem else halt


def has_jobs(conn: Connection) -> bool:
    return bool(board.listing(conn, limit=1))


def _take(
    conn: Connection, name: str, revision: Revision, hurry: bool
) -> tuple[list[Wake], Errand]:
    agent, preset = records.get(conn, name), revision.settings.population.preset
    bounty = revision.economy.bounty
    due = agenda.take(conn, name, revision.settings.scheduler.min_gap_seconds)
    wakes = [wake for wake in due if agenda.counts(wake, agent, preset)]
    if tasks := [wake.task for wake in wakes if wake.task]:
        return wakes, Errand("\n\n".join(tasks))
    # Woken by news, or left to its schedule in a standing colony, it chooses from the board.
    routine = all(wake.recurs or wake == agenda.CONDEMNED for wake in wakes)
    # The last jobs may have gone while a newborn was being made, and it would pay for nothing.
    is_first_turn = hurry and preset == "experiment" and all(wake.recurs for wake in wakes)
    if is_first_turn and has_jobs(conn) and not board.claimable(conn, name, bounty, 1):
        return [], Errand()
    dealt = hurry or preset == "experiment"
    hand_a_job = routine and (dealt or next_needs_files(conn, name, bounty))
    return wakes, Errand(next_job=hand_a_job)
