"""When an agent wakes next, and why."""

from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.genomes.store import Genomes
from lamarck.scheduler import agenda, following, track
from lamarck.scheduler.wakes import Kind
from lamarck.settings.live import LiveSettings
from lamarck_ledger.db import Database, now


class WakeReport(BaseModel):
    kind: Kind
    when: str
    task: str | None
    """The agent's own words."""
    due_at: float | None


class ScheduleReport(BaseModel):
    next_wake: float | None
    """By its schedule. An experiment also deals out turns, which cannot be foretold."""
    wakes: list[WakeReport]
    problem: str | None
    """What is wrong with its schedule.yaml."""
    resting: str | None
    """Why it is being held back."""


@dataclass(frozen=True)
class ScheduleActions:
    db: Database
    settings: LiveSettings
    genomes: Genomes

    async def show(self, name: str) -> ScheduleReport:
        await following.catch_up(self.db, self.genomes)
        preset = (await self.settings.last_valid()).settings.population.preset
        return await self.db.read(_report, name, preset)


def _report(conn: Connection, name: str, preset: str) -> ScheduleReport:
    agent, record = records.get(conn, name), track.of(conn, name)
    planned = agenda.of(conn, name)
    wakes = [
        WakeReport(
            kind=entry.wake.kind,
            when=entry.wake.when,
            task=entry.wake.task,
            due_at=entry.due_at if agenda.counts(entry.wake, agent, preset) else None,
        )
        for entry in planned.entries
        if entry.wake != agenda.CONDEMNED or entry.due_at
    ]
    times = [wake.due_at for wake in wakes if wake.due_at is not None]
    wakeable = times and agent.status is records.Status.ALIVE
    return ScheduleReport(
        next_wake=max(min(times), planned.not_before, record.rests_until) if wakeable else None,
        wakes=wakes,
        problem=planned.problem,
        resting=record.trouble if record.rests_until > now(conn) else None,
    )
