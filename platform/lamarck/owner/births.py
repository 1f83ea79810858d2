"""Spawning founders and children, and looking at how mutations have gone."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from pydantic import BaseModel
from sqlalchemy import Connection, select

from lamarck.agents import records
from lamarck.gates import champion
from lamarck.genomes import versions
from lamarck.mutation import choosing
from lamarck.mutation.mutator import Fate
from lamarck.mutation.settings import Operator
from lamarck.owner.agents import AgentReport, report_on
from lamarck.population.births import evidence, merit, overlay, rules
from lamarck.population.births.nursery import Nursery
from lamarck.population.births.order import Order
from lamarck.population.births.tables import mutations
from lamarck.settings.live import LiveSettings, Revision
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database
from lamarck_ledger.errors import Conflict, LamarckError

MAX_FOUNDERS_AT_ONCE = 1000


@dataclass(frozen=True)
class Original:
    """Whose genome a founder is a copy of. With nothing set: what was promoted, or the template."""

    agent: str | None = None
    version: str | None = None
    champion: bool = False


class OperatorReport(BaseModel):
    operator: Operator
    enabled: bool
    kept: int
    dropped: int
    """Failed the self-test, or the model's reply could not be used."""
    better: int
    """Children that are fitter than their parent."""
    not_better: int


class MutationReport(BaseModel):
    agent: str
    operator: Operator
    fate: Fate
    summary: str
    random_seed: int


@dataclass(frozen=True)
class BirthActions:
    db: Database
    settings: LiveSettings
    nursery: Nursery
    redactor: Callable[[], Redactor]

    async def spawn(self, order: Order, original: Original) -> AgentReport:
        agent = await self.nursery.bear(await self._prepared(order, original))
        return await self.db.read(report_on, agent.name)

    async def spawn_many(self, order: Order, original: Original, count: int) -> list[AgentReport]:
        """NAME-1 to NAME-count. Names and money are checked for all before the first is born."""
        if not 0 < count <= MAX_FOUNDERS_AT_ONCE:
            raise LamarckError(f"Spawn 1 to {MAX_FOUNDERS_AT_ONCE:,} founders at a time.")
        if order.parent is not None:
            raise LamarckError("Only founders can be spawned many at a time: leave out the parent.")
        order = await self._prepared(order, original)
        names = [f"{order.name}-{number}" for number in range(1, count + 1)]
        await self.db.read(_check_batch, order, names, await self.settings.current())
        for number, name in enumerate(names):
            seed = None if order.random_seed is None else order.random_seed + number
            one = replace(order, name=name, founders_left=count - number, random_seed=seed)
            await self.nursery.bear(one)
        return await self.db.read(lambda conn: [report_on(conn, name) for name in names])

    async def operators(self) -> list[OperatorReport]:
        enabled = choosing.allowed((await self.settings.last_valid()).settings)
        found = await self.db.read(lambda conn: evidence.operator_records(conn, merit.of_all(conn)))
        return [
            OperatorReport(operator=operator, enabled=operator in enabled, **asdict(record))
            for operator, record in found.items()
        ]

    async def mutations_of(self, name: str) -> list[MutationReport]:
        """Every operator that was tried at its birth, in order."""

        def read(conn: Connection) -> list[MutationReport]:
            records.get(conn, name)
            query = select(mutations).where(mutations.c.agent == name).order_by(mutations.c.id)
            return [MutationReport(**row._asdict()) for row in conn.execute(query)]

        return await self.db.read(read)

    async def _prepared(self, order: Order, original: Original) -> Order:
        copies = original.agent is not None or original.version is not None
        if sum([order.parent is not None, order.style is not None, copies, original.champion]) > 1:
            raise LamarckError(
                "Start from one of these: a parent, a style, another agent's genome, the champion."
            )
        limits = (await self.settings.current()).settings.sandbox
        is_plain = not (order.parent or order.style or order.files or copies)
        promoted = await self.db.read(champion.current) if is_plain or original.champion else None
        return replace(
            order,
            promoted=promoted,
            files=await asyncio.to_thread(overlay.admitted, order.files, limits, self.redactor()),
            version=None if promoted else await self.db.read(_version_of, original),
            mutate=order.mutate or order.operator is not None,
        )


def _version_of(conn: Connection, original: Original) -> str | None:
    name = merit.champion(conn) if original.champion else original.agent
    if original.champion and name is None:
        raise Conflict("There is no champion yet: no agent has earned anything.")
    if original.version is None:
        return None if name is None else versions.head(conn, name).commit
    version = versions.by_commit(conn, original.version)
    if name not in (None, version.agent):
        raise Conflict(
            f"{version.commit[:10]} is a version of {version.agent}, not of {name!r:.80}."
        )
    return version.commit


def _check_batch(conn: Connection, order: Order, names: list[str], revision: Revision) -> None:
    for name in names:
        records.require_free(conn, name)
    if not (price := rules.check(conn, order, revision)).from_the_quarter:
        rules.check(conn, replace(order, seed=price.seed * len(names)), revision)
