"""Killing an agent, looking after what the dead leave, and ending a whole colony."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.owner.agents import AgentReport, report_on
from lamarck.population.culls import holding
from lamarck.population.death.destroyers import RecipeSender
from lamarck.population.death.reaper import Reaper
from lamarck.population.death.upkeep import Upkeep
from lamarck.runs.runner import Runs
from lamarck_charon import registry, teardown
from lamarck_charon.charon import Charon
from lamarck_charon.registry import REMAINING, Resource, State
from lamarck_gateway.stop import StopMarker
from lamarck_ledger import events
from lamarck_ledger.db import Database


class ResourceView(BaseModel, from_attributes=True):
    id: int
    kind: str
    agent: str | None
    name: str
    state: State
    attempts: int
    next_attempt_at: float | None
    error: str | None
    created_at: float
    ended_at: float | None


class DeathReport(AgentReport):
    left: list[ResourceView]
    """What is not yet known to be gone."""


class SweepReport(BaseModel):
    orphans: list[ResourceView]
    unlisted: list[str]
    """Kinds that could not be listed, so orphans of them may remain."""


class TeardownReport(BaseModel):
    killed: list[str]
    left: list[ResourceView]
    unlisted: list[str]


@dataclass(frozen=True)
class DeathActions:
    db: Database
    runs: Runs
    stop: StopMarker
    reaper: Reaper
    charon: Charon
    upkeep: Upkeep
    sender: RecipeSender
    halt: Callable[[], object]  # Ends every sandbox of the colony, also those started ahead.

    async def kill(self, name: str) -> DeathReport:
        await self.reaper.kill(name, "killed by the owner", "owner")
        report = await self.db.read(report_on, name)
        return DeathReport(**dict(report), left=await self.resources(name))

    async def resources(
        self,
        agent: str | None = None,
        everything: bool = False,
        *,
        after: int = 0,
        limit: int | None = None,
    ) -> list[ResourceView]:
        """What may still exist, oldest first. `everything` adds what the dead no longer have."""
        if agent is not None:
            await self.db.read(records.get, agent)
        states = list(State) if everything else REMAINING
        found = await self.db.read(
            registry.listing, agent=agent, states=states, after=after, limit=limit
        )
        return list(map(_view, found))

    async def retry(self, resource_id: int) -> ResourceView:
        if (await self.db.read(registry.get, resource_id)).kind == registry.DECLARED:
            await self.sender.require_open()
        return _view(await self.charon.retry(resource_id))

    async def resolve(self, resource_id: int) -> ResourceView:
        return _view(await self.charon.resolve(resource_id))

    async def sweep(self) -> SweepReport:
        swept = await self.upkeep.sweep()
        return SweepReport(orphans=list(map(_view, swept.orphans)), unlisted=swept.unlisted)

    async def teardown(self) -> TeardownReport:
        """Every agent dies, each resource gets one attempt, and the colony is left stopped."""
        killed = await self._end_everyone()
        # Only now, since a stop would have refused Charon's own requests.
        self.stop.engage("teardown")
        # A founder may have been born in the meantime.
        killed += await self._end_everyone()
        await asyncio.to_thread(self.halt)
        swept = await self.upkeep.sweep(last_try=True)
        await self.db.write(events.record, "colony.torn_down", actor="owner")
        return TeardownReport(killed=killed, left=await self.resources(), unlisted=swept.unlisted)

    async def _end_everyone(self) -> list[str]:
        def strike(conn: Connection) -> list[str]:
            names = [agent.name for agent in records.living(conn)]
            for name in names:
                self.reaper.strike(conn, name, "the colony was torn down", "owner")
            teardown.condemn_everything(conn)
            holding.note_teardown(conn)
            return names

        killed = await self.db.write(strike)
        await self.runs.stop_all()
        await self.charon.work(last_try=True)
        return killed


def _view(resource: Resource) -> ResourceView:
    return ResourceView.model_validate(resource)
