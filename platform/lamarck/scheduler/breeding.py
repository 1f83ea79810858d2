"""The births that nobody asked for: an experiment's first founders, and children of its best."""

from dataclasses import dataclass
from random import Random

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.records import Status
from lamarck.population import clades
from lamarck.population.births import rules
from lamarck.population.births.nursery import Nursery
from lamarck.population.births.order import Order, Refused
from lamarck.scheduler import track
from lamarck.settings.live import Revision
from lamarck_ledger.db import Database


@dataclass(frozen=True)
class Breeder:
    db: Database
    nursery: Nursery
    random: Random

    async def found(self, revision: Revision) -> None:
        """One founder is left unchanged, to compare the others with. Raises if it is refused."""
        count = min(revision.settings.scheduler.founders, revision.settings.population.max_alive)
        await self.nursery.bear(Order("platform", founders_left=count))
        await self.nursery.found(count - 1, champion=True)

    async def breed_if_due(self, revision: Revision) -> None:
        if parent := await self.db.read(next_parent, revision, self.random, needed=False):
            await self._breed(parent)

    async def bring_fresh_blood(self, revision: Revision) -> bool:
        """For jobs that no agent can take. A newborn has money, and has tried none of them."""
        parent = await self.db.read(next_parent, revision, self.random, needed=True)
        if parent and await self._breed(parent):
            return True
        return bool(await self.nursery.found(champion=True))

    async def _breed(self, parent: str) -> bool:
        try:
            await self.nursery.breed(parent)
        except Refused:
            return False
        return True


def next_parent(
    conn: Connection, revision: Revision, random: Random, *, needed: bool
) -> str | None:
    if records.count(conn, Status.ALIVE) >= revision.settings.population.max_alive:
        return None
    tree = track.family_tree(conn)
    # However many founders the owner spawned, breeding starts as early as with the usual few.
    children = sum(node.parent is not None for node in tree)
    nodes = children + min(len(tree) - children, revision.settings.scheduler.founders)
    if not needed and not clades.time_to_expand(sum(node.tally.tried for node in tree), nodes):
        return None
    pooled = clades.pooled(tree)
    tested = [name for name, record in track.of_the_active(conn).items() if record.tally.tried]
    ranked = list(clades.drawn({name: pooled[name] for name in tested}, random))
    # When the choice is still in its cooldown, waiting an episode beats breeding the runner-up.
    choices = ranked if needed else ranked[:1]
    return next((name for name in choices if not rules.obstacle(conn, name, revision)), None)
