"""Each agent's record on jobs, kept up to date from the audit trail.

Counting every episode again for each page would grow with the colony's age.
"""

import asyncio
import math
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, case, func, select

from lamarck.episodes.log import episodes
from lamarck_ledger import events, tables
from lamarck_ledger.db import Database
from lamarck_ledger.sql import total

# One or two lucky answers say little.
MIN_JOBS = 3
_Z = 1.96


class Tally(NamedTuple):
    passed: int = 0
    tried: int = 0
    colony_spent: int = 0
    """What all episodes had cost when this agent's first one ended."""

    @property
    def surely(self) -> float | None:
        """The lower end of Wilson's 95% interval, by which 18 of 20 is better than 3 of 3."""
        if self.tried < MIN_JOBS:
            return None
        spread = _Z * math.sqrt(self.passed * (1 - self.passed / self.tried) + _Z**2 / 4)
        return (self.passed + _Z**2 / 2 - spread) / (self.tried + _Z**2)


class Scores:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._turn = asyncio.Lock()
        self._cursor = 0
        self._spent = 0
        self._tallies: Mapping[str, Tally] = {}

    async def tallies(self) -> Mapping[str, Tally]:
        """By agent. What is returned never changes afterwards."""
        async with self._turn:
            self._cursor, self._spent, self._tallies = await self._db.read(self._catch_up)
            return self._tallies

    def _catch_up(self, conn: Connection) -> tuple[int, int, Mapping[str, Tally]]:
        event, latest = tables.events.c, events.latest_id(conn)
        spent = func.sum(episodes.c.cost).over(order_by=event.id).label("spent")
        ended = (
            select(episodes.c.agent, episodes.c.passed, episodes.c.cost, spent)
            .join_from(tables.events, episodes, episodes.c.id == event.run)
            .where(event.kind == "episode.ended", event.id > self._cursor, event.id <= latest)
            .subquery()
            .c
        )
        counts = (func.count(case((ended.passed, 1))), func.count(ended.passed))
        query = select(ended.agent, *counts, func.min(ended.spent), total(ended.cost))
        rows = conn.execute(query.group_by(ended.agent)).all()
        if not rows:
            return latest, self._spent, self._tallies
        tallies, cost = dict(self._tallies), 0
        for agent, passed, tried, reached, its_cost in rows:
            old = tallies.get(agent, Tally(colony_spent=self._spent + int(reached)))
            tallies[agent] = Tally(old.passed + passed, old.tried + tried, old.colony_spent)
            cost += its_cost
        return latest, self._spent + cost, tallies
