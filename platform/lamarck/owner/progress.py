"""Turns the audit trail into a run's live progress and its totals."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import BaseModel

from lamarck.scheduler.plateau import WINDOW
from lamarck_gateway.models import transcripts
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos, to_nanos
from lamarck_ledger.events import Event
from lamarck_ledger.money import statements

_POLL_SECONDS = 0.25
_KINDS = ("episode.started", "episode.ended", "agent.born", "agent.died")
FIRST_JOBS = 10


class Progress(BaseModel):
    kind: Literal["episode", "birth", "death", "note"]
    text: str
    agent: str | None = None
    parent: str | None = None
    passed: bool | None = None
    """Null when no job was judged."""
    cost: Nanos = 0
    episodes: int
    """So far in this run."""
    recent_passed: int
    recent_tried: int


type Tell = Callable[[Progress], None]


@dataclass
class Totals:
    spent_before: int
    episodes: int = 0
    passed: int = 0
    tried: int = 0
    births: int = 0
    deaths: int = 0
    first: list[bool] = field(default_factory=list)
    recent: deque[bool] = field(default_factory=lambda: deque(maxlen=WINDOW))

    def add_verdict(self, passed: bool) -> None:
        self.passed += passed
        self.tried += 1
        if len(self.first) < FIRST_JOBS:
            self.first.append(passed)
        self.recent.append(passed)


@dataclass
class Follower:
    db: Database
    tell: Tell
    cursor: int
    totals: Totals
    _under_way: set[str | None] = field(default_factory=set)

    @classmethod
    async def from_now(cls, db: Database, tell: Tell) -> Self:
        spent = await db.read(statements.totals)
        totals = Totals(spent.spent + spent.spent_notional)
        return cls(db, tell, await db.read(events.latest_id), totals)

    def say(self, text: str) -> None:
        self._tell(kind="note", text=text)

    async def during[T](self, work: Awaitable[T]) -> T:
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                await asyncio.wait([task], timeout=_POLL_SECONDS)
                await self._catch_up()
            await self._catch_up()
            return task.result()
        finally:
            task.cancel()

    async def _catch_up(self) -> None:
        while page := await self.db.read(events.after, self.cursor, kinds=_KINDS):
            self.cursor = page[-1].id
            for event in page:
                await self._hear(event)

    async def _hear(self, event: Event) -> None:
        facts, name = event.facts, event.agent
        if event.kind == "agent.born":
            self.totals.births += 1
            born = f"born to {facts['parent']}" if facts["parent"] else "founded"
            text = f"{name} was {born} ({facts['origin']})"
            self._tell(kind="birth", text=text, agent=name, parent=facts["parent"])
        elif event.kind == "agent.died":
            self.totals.deaths += 1
            self._tell(kind="death", text=f"{name} died ({facts['cause']})", agent=name)
        elif event.kind == "episode.started":
            self._under_way.add(event.run)
        elif event.run in self._under_way:
            self._under_way.remove(event.run)
            self.totals.episodes += 1
            passed, outcome = facts["passed"], facts["status"]
            if passed is not None:
                self.totals.add_verdict(passed)
                outcome = ("passed" if passed else "failed") + f", {outcome}" * (outcome != "ok")
            elif event.run:
                calls = await self.db.read(transcripts.outcome, event.run)
                if calls.provider_failed:
                    outcome += f", the provider failed: {calls.last_failure:.300}"
                outcome += ", refused for budget" * bool(calls.refused_for_budget)
            cost = to_nanos(facts["cost"])
            self._tell(
                kind="episode", text=f"{name} {outcome}", agent=name, passed=passed, cost=cost
            )

    def _tell(self, **details: object) -> None:
        totals = self.totals
        so_far = {"recent_passed": sum(totals.recent), "recent_tried": len(totals.recent)}
        self.tell(Progress.model_validate(details | so_far | {"episodes": totals.episodes}))
