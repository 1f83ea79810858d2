"""Selection from top to bottom: condemn, hear appeals, carry out sentences, refound."""

import asyncio
from dataclasses import dataclass, field

import structlog
from sqlalchemy import Connection

from lamarck.population import clock
from lamarck.population.births.nursery import Nursery
from lamarck.population.culls import cases, holding, refounding
from lamarck.population.culls.anubis import Anubis
from lamarck.population.culls.cases import Case
from lamarck.population.culls.selection import Selection
from lamarck.population.death.reaper import Reaper
from lamarck.runs.runner import Runs
from lamarck.settings.live import LiveSettings, Revision
from lamarck_ledger.db import Database
from lamarck_ledger.errors import Conflict, LamarckError
from lamarck_ledger.events import Actor

log = structlog.get_logger()


@dataclass(frozen=True)
class Culler:
    db: Database
    settings: LiveSettings
    runs: Runs
    anubis: Anubis
    reaper: Reaper
    nursery: Nursery
    _sitting: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def tick(self) -> None:
        """Does what is due. While the colony is stopped or has no paid work, nothing is."""
        async with self._sitting:
            try:
                await self._do_what_is_due()
            except LamarckError as error:
                log.debug("selection was put off", why=str(error))

    async def cull(self, *, grace: bool = True) -> Selection:
        """By hand. It waits for no plea, but hears those on file."""
        async with self._sitting:
            revision = await self._in_force()
            await self.db.write(clock.catch_up, revision)
            chosen = await self.db.write(holding.hold, revision, "owner", grace=grace)
            await self._hear_appeals(revision)
            await self._carry_out("owner")
            await self._refound(revision)
            return chosen

    async def overrule(self, case_id: int, *, spare: bool) -> Case:
        rounds = (await self.settings.last_valid()).settings.population.appeals.reprieve_rounds

        def decide(conn: Connection) -> Case:
            case = cases.get(conn, case_id)
            if not cases.is_running(conn, case):
                raise Conflict(f"Case {case_id} is closed: it ended as {case.state}.")
            if not spare:
                self.reaper.strike(conn, case.agent, _cause(case), "owner")
            elif case.state in cases.OPEN:
                cases.reprieve(conn, case, rounds, "owner")
            return cases.get(conn, case_id)

        case = await self.db.write(decide)
        if not spare:
            await self.reaper.bury([case.agent])
        return case

    async def _do_what_is_due(self) -> None:
        revision = await self._in_force()
        if not await self.db.read(clock.has_paid_work, revision):
            return
        if await self.db.read(holding.is_due, revision):
            await self.db.write(holding.hold, revision, "platform")
        await self._hear_appeals(revision)
        await self._carry_out("platform")
        await self._refound(revision)

    async def _in_force(self) -> Revision:
        self.runs.require_started()
        return await self.settings.current()

    async def _hear_appeals(self, revision: Revision) -> None:
        # One at a time, so that no two hearings both take the last reprieve.
        for case in await self.db.read(cases.to_be_heard):
            self.runs.require_started()
            await self.anubis.hear(case, revision)

    async def _carry_out(self, by: Actor) -> None:
        revision = await self._in_force()

        def strike(conn: Connection) -> list[str]:
            dead = []
            for case in cases.ripe(conn, by == "owner"):
                if not holding.lift_if_moot(conn, case, revision):
                    self.reaper.strike(conn, case.agent, _cause(case), by)
                    dead.append(case.agent)
            return dead

        if await self.db.read(cases.ripe, by == "owner"):
            await self.reaper.bury(await self.db.write(strike))

    async def _refound(self, revision: Revision) -> None:
        if await self.db.read(refounding.needed, revision):
            count, seed = await self.db.write(refounding.afforded, revision)
            champion = revision.settings.population.culls.refound_from_champion
            if count:
                await self.nursery.found(count, champion=champion, seed=seed)


def _cause(case: Case) -> str:
    return f"culled: {case.reason}"
