"""Runs wakes, and does what follows each: the track record, back-off, the child it asked for."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

import structlog
from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.episodes.log import Episode, Result
from lamarck.episodes.opening import Errand
from lamarck.episodes.waking import Waker
from lamarck.population.births.nursery import Nursery
from lamarck.scheduler import agenda, track
from lamarck.scheduler.outage import Outage
from lamarck.scheduler.plateau import Plateau
from lamarck.scheduler.wakes import Wake
from lamarck.settings.live import LiveSettings
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

log = structlog.get_logger()


@dataclass
class Dispatcher:
    db: Database
    settings: LiveSettings
    waker: Waker
    nursery: Nursery
    outage: Outage
    plateau: Plateau = field(default_factory=Plateau)
    running: dict[asyncio.Task[Episode], str] = field(default_factory=dict)
    ended: int = 0
    jobs_done: int = 0

    async def wake(self, name: str, errand: Errand) -> Episode:
        """Cancelling the caller leaves the episode to finish."""
        return await asyncio.shield(self._start(name, errand, ()))

    async def take_turn(self, name: str, errand: Errand, wakes: Sequence[Wake] = ()) -> bool:
        """For the scheduler, which has nobody to raise to. False when no episode ran."""
        before = (await self.db.read(records.get, name)).episodes
        try:
            await asyncio.shield(self._start(name, errand, wakes))
        except Exception as error:
            unexpected = not isinstance(error, LamarckError)
            log.warning("a wake failed", agent=name, why=str(error), exc_info=unexpected)
            return await self.db.write(_note_error, name, wakes, before, error)
        return True

    async def drain(self) -> None:
        await asyncio.gather(*self.running, return_exceptions=True)

    def _start(self, name: str, errand: Errand, wakes: Sequence[Wake]) -> asyncio.Task[Episode]:
        task = asyncio.create_task(self._wake(name, errand, wakes))
        self.running[task] = name
        task.add_done_callback(self.running.pop)
        return task

    async def _wake(self, name: str, errand: Errand, wakes: Sequence[Wake]) -> Episode:
        episode = await self.waker.wake(name, errand)
        cap = (await self.settings.last_valid()).economy.episode_cap
        noted = await self.db.write(_note, episode, cap, wakes)
        if noted.outage is not None:
            self.outage.failed(episode.started_at, noted.outage)
        elif noted.had_its_chance:
            self.outage.worked()
        if noted.job:
            self.plateau.add(noted.job)
            self.jobs_done += 1
        self.ended += 1
        await self.nursery.carry_out(name)
        return episode


def _note(conn: Connection, episode: Episode, cap: int, wakes: Sequence[Wake]) -> track.Noted:
    noted = track.note_episode(conn, episode, cap)
    # One that spent something may have done part of its task, which must not be done twice.
    if not noted.had_its_chance and not episode.cost and episode.status is not Result.STOPPED:
        agenda.put_back(conn, episode.agent, wakes)
    return noted


def _note_error(
    conn: Connection, name: str, wakes: Sequence[Wake], episodes_before: int, error: Exception
) -> bool:
    cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    track.note_failure(conn, name, f"it could not be woken ({cause})")
    ran = records.get(conn, name).episodes > episodes_before
    if not ran:
        agenda.put_back(conn, name, wakes)
    return ran
