"""The colony at a glance. Nothing here reads the journal, so its size does not matter."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from lamarck.agents.records import Status, agents
from lamarck.episodes import log
from lamarck.owner.money import CapReport
from lamarck.owner.scores import Scores, Tally
from lamarck_ledger import budget, flags, tables
from lamarck_ledger.db import Database, now
from lamarck_ledger.dollars import Nanos
from lamarck_ledger.money import statements
from lamarck_ledger.money.accounts import TREASURY, standing
from lamarck_ledger.money.caps import Scope
from lamarck_ledger.money.tables import accounts
from lamarck_ledger.sql import total

MAX_POINTS = 300
_HOUR_SECONDS = 3600
_SHORTEST_WINDOW_SECONDS = 60


class Hour(BaseModel):
    starts_at: float
    spent: Nanos
    """Notional spending included."""
    calls: int


class Overview(BaseModel):
    treasury: Nanos
    spent: Nanos
    """Real dollars."""
    spent_notional: Nanos
    earned: Nanos
    calls: int
    input_tokens: int
    output_tokens: int
    caps: list[CapReport]
    """The colony's own; those of agents and lineages are under /budget."""
    hours: list[Hour]
    burn_per_hour: Nanos
    """Over this UTC hour and the one before."""
    seconds_left: float | None
    """Until the total is reached at that rate. Null when nothing is being spent."""
    population: dict[Status, int]
    generations: int
    episodes: int
    running: int
    open_flags: int


class Point(BaseModel):
    agent: str
    colony_spent: Nanos
    passed: int
    tried: int
    record: bool
    """No earlier agent has as high a pass rate, allowing for luck."""


def burn_per_hour(hours: list[Hour], at: float, founded_at: float) -> int:
    """A colony younger than the window is measured over its own life."""
    recent = hours[-2:]
    seconds = max(at - max(recent[0].starts_at, founded_at), _SHORTEST_WINDOW_SECONDS)
    return round(sum(hour.spent for hour in recent) * _HOUR_SECONDS / seconds)


def progress(tallies: Mapping[str, Tally]) -> list[Point]:
    """Every record holder, and an even sample of the rest."""
    ranked = sorted(
        (tally.colony_spent, rate, agent)
        for agent, tally in tallies.items()
        if (rate := tally.surely) is not None
    )
    step, best, points = len(ranked) // MAX_POINTS + 1, -1.0, []
    for index, (spent, rate, agent) in enumerate(ranked):
        if rate > best or (len(ranked) - 1 - index) % step == 0:
            passed, tried, _ = tallies[agent]
            points.append(
                Point(
                    agent=agent, colony_spent=spent, passed=passed, tried=tried, record=rate > best
                )
            )
            best = max(best, rate)
    return points


def _overview(conn: Connection) -> Overview:
    at, spending, caps = now(conn), statements.totals(conn), budget.caps_on(conn)
    hours = [
        Hour(
            starts_at=(at // _HOUR_SECONDS - ago) * _HOUR_SECONDS,
            spent=line.spent + line.spent_notional,
            calls=line.calls,
        )
        for ago, line in enumerate(reversed(statements.burn(conn, 24)))
    ][::-1]
    founded_at = conn.scalar(select(tables.events.c.at).where(tables.events.c.id == 1)) or at
    burn = burn_per_hour(hours, at, founded_at)
    left = next((cap.left for cap in caps if cap.scope is Scope.TOTAL), 0)
    census = conn.execute(select(agents.c.status, func.count()).group_by(agents.c.status))
    deepest = conn.scalar(select(func.max(agents.c.generation)))
    return Overview(
        treasury=standing(conn, TREASURY).balance,
        spent=spending.spent,
        spent_notional=spending.spent_notional,
        earned=conn.execute(select(total(accounts.c.earned))).scalar_one(),
        calls=spending.calls,
        input_tokens=spending.input_tokens,
        output_tokens=spending.output_tokens,
        caps=[CapReport.model_validate(cap) for cap in caps],
        hours=hours,
        burn_per_hour=burn,
        seconds_left=max(left, 0) / burn * _HOUR_SECONDS if burn else None,
        population=dict.fromkeys(Status, 0) | {Status(status): n for status, n in census},
        generations=0 if deepest is None else deepest + 1,
        episodes=log.count(conn),
        running=len(log.unfinished(conn)),
        open_flags=flags.count_open(conn),
    )


@dataclass(frozen=True)
class OverviewReports:
    db: Database
    scores: Scores

    async def overview(self) -> Overview:
        return await self.db.read(_overview)

    async def progress(self) -> list[Point]:
        """Agents' pass rates, against what the colony had spent when each first ran."""
        return await asyncio.to_thread(progress, await self.scores.tallies())
