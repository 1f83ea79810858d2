"""Agents a page at a time, and what surrounds one of them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from lamarck.agents import records
from lamarck.agents.records import Agent, Status, agents
from lamarck.owner.agents import AgentReport, report_on
from lamarck.population.culls import fitness
from lamarck.settings.live import LiveSettings
from lamarck_charon import registry
from lamarck_charon.registry import Resource, State
from lamarck_ledger import budget, events
from lamarck_ledger.db import Database
from lamarck_ledger.money.accounts import PAYER, WALLET, Standing, standing, wallet
from lamarck_ledger.money.caps import Cap
from lamarck_ledger.money.tables import accounts, meters

NEAREST_KIN = 12


class Sort(StrEnum):
    """Each puts the largest or newest first."""

    BORN = "born"
    BALANCE = "balance"
    SPENT = "spent"
    EARNED = "earned"
    EPISODES = "episodes"


class Twig(NamedTuple):
    name: str
    parent: str | None
    status: str
    origin: str


@dataclass(frozen=True)
class RosterPage:
    agents: list[AgentReport]
    matching: int


@dataclass(frozen=True)
class Profile:
    agent: AgentReport
    wallet: Standing
    caps: list[Cap]
    ancestors: list[Agent]
    """The nearest ones, the parent first."""
    children: list[Agent]


@dataclass(frozen=True)
class Burial:
    agent: Agent
    resources: list[Resource]


def _figure(sort: Sort) -> ColumnElement[int]:
    if sort is Sort.SPENT:
        spent = select(meters.c.spent + meters.c.spent_notional)
        found = spent.where(meters.c.key == PAYER + WALLET + agents.c.name)
    elif sort in (Sort.BALANCE, Sort.EARNED):
        found = select(accounts.c[sort.value]).where(accounts.c.name == WALLET + agents.c.name)
    else:
        return agents.c.id if sort is Sort.BORN else agents.c.episodes
    return func.coalesce(found.scalar_subquery(), 0)


def _profile(conn: Connection, name: str) -> Profile:
    line = [records.get(conn, name)]
    while (parent := line[-1].parent) and len(line) <= NEAREST_KIN:
        line.append(records.get(conn, parent))
    return Profile(
        agent=report_on(conn, name),
        wallet=standing(conn, wallet(name)),
        caps=budget.caps_on(conn, name, line[0].lineage),
        ancestors=line[1:],
        children=records.children(conn, name),
    )


@dataclass(frozen=True)
class Roster:
    db: Database
    settings: LiveSettings

    async def page(
        self,
        *,
        limit: int,
        skip: int = 0,
        sort: Sort = Sort.BORN,
        status: Status | None = None,
        lineage: str | None = None,
        name_has: str | None = None,
    ) -> RosterPage:
        wanted: list[ColumnElement[bool]] = []
        if status:
            wanted.append(agents.c.status == status)
        if lineage:
            wanted.append(agents.c.lineage == lineage)
        if name_has:
            wanted.append(agents.c.folded_name.contains(name_has.lower(), autoescape=True))

        def read(conn: Connection) -> RosterPage:
            query = select(agents.c.name).where(*wanted).limit(limit).offset(skip)
            names = conn.scalars(query.order_by(_figure(sort).desc(), agents.c.id.desc())).all()
            matching = conn.execute(select(func.count(agents.c.id)).where(*wanted)).scalar_one()
            return RosterPage([report_on(conn, name) for name in names], matching)

        return await self.db.read(read)

    async def profile(self, name: str) -> Profile:
        return await self.db.read(_profile, name)

    async def twigs(self) -> list[Twig]:
        """Everyone, in order of birth."""
        query = select(*agents.c[Twig._fields]).order_by(agents.c.id)
        return await self.db.read(lambda conn: list(map(Twig._make, conn.execute(query).all())))

    async def merits(self) -> dict[str, tuple[bool, int]]:
        """What culls rank the living by: whether each has earned, then its fitness."""
        living = await self.db.read(fitness.field, await self.settings.last_valid())
        return {each.name: each.merit for each in living}

    async def burials(self, limit: int) -> list[Burial]:
        """Deaths that Charon has not finished with, then the latest ones."""

        def read(conn: Connection) -> list[Burial]:
            unfinished = registry.listing(conn, states=[State.FAILED, State.CONDEMNED], limit=limit)
            deaths = events.before(conn, limit=limit, kinds=["agent.died"])
            owners = [each.agent for each in unfinished] + [each.agent for each in deaths]
            names = dict.fromkeys(filter(None, owners))
            return [
                Burial(
                    records.get(conn, name), registry.listing(conn, agent=name, states=list(State))
                )
                for name in names
            ]

        return await self.db.read(read)
