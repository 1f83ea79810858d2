"""What goes on between wakes: colony time, rent, culls, and a board that stays filled."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog
from sqlalchemy import Connection

from lamarck.genomes.store import Genomes
from lamarck.jobs import generators
from lamarck.population import clock
from lamarck.scheduler import following, rent
from lamarck.settings.live import Revision
from lamarck_ledger import flags
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

log = structlog.get_logger()

_QUIET_SECONDS = 15
_GENERATOR_FLAG = "generator_failed"


class Chore:
    """Slow work that must not hold up wakes, and never runs twice at once."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self.task is not None and not self.task.done()

    def start(self, work: Callable[[], Awaitable[object]]) -> None:
        if not self.busy:
            self.task = asyncio.create_task(logged(self._name, work()))


async def logged(name: str, work: Awaitable[object]) -> None:
    """One failure must not end a colony that is left running for weeks."""
    try:
        await work
    except LamarckError as error:
        log.warning(f"{name} failed", why=str(error))
    except Exception:
        log.exception(f"{name} failed")


@dataclass
class Upkeep:
    db: Database
    genomes: Genomes
    clock: Callable[[], float]
    tick: Callable[[], Awaitable[None]]  # Holds whatever cull, appeal or teardown is due.
    catch_up: Callable[[], Awaitable[None]]  # Reads backlogs, and checks what a stop left.
    culling: Chore = field(default_factory=lambda: Chore("the cull"))
    generator_problem: str | None = None
    _refilling: asyncio.Lock = field(default_factory=asyncio.Lock)
    _kept_at: float = 0
    _kept_after: int = -1

    async def keep_board(self, revision: Revision) -> None:
        await following.catch_up(self.db, self.genomes)
        await logged("reading the board", self.catch_up())
        try:
            async with self._refilling:
                await generators.refill(self.db, revision.settings.jobs)
            problem = None
        except generators.GeneratorFailed as failure:
            problem = str(failure)
        if problem != self.generator_problem:
            self.generator_problem = problem
            await self.db.write(_flag_generator, problem)

    async def keep_time(self, revision: Revision, episodes_ended: int, *, running: bool) -> None:
        """After each episode, and now and then when there are none."""
        quiet = abs(self.clock() - self._kept_at) >= _QUIET_SECONDS
        if quiet or episodes_ended != self._kept_after:
            self._kept_at, self._kept_after = self.clock(), episodes_ended
            await self.db.write(_pass_time, revision, running)
            self.culling.start(self.tick)

    async def resume(self) -> None:
        """The time for which no scheduler ran counts for nothing."""
        self._kept_after = -1
        await self.db.write(clock.restart)


def _pass_time(conn: Connection, revision: Revision, running: bool) -> None:
    if running and rent.treasury_is_low(conn, revision):
        rent.levy(conn, revision)
    rent.charge(conn, revision, clock.advance(conn, revision, running=running))


def _flag_generator(conn: Connection, problem: str | None) -> None:
    if problem:
        flags.raise_flag(conn, _GENERATOR_FLAG, problem, key=_GENERATOR_FLAG)
    else:
        flags.resolve_key(conn, _GENERATOR_FLAG)
