"""Looking at agents, and waking, pausing and writing to one."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog
from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.agents import inbox, records
from lamarck.agents.records import Agent, Status
from lamarck.episodes import log
from lamarck.episodes.log import Episode, Result, Source
from lamarck.episodes.opening import Errand
from lamarck.jobs import board
from lamarck.jobs.records import Score
from lamarck.runs.runner import Runs
from lamarck_gateway import permits
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos
from lamarck_ledger.errors import Conflict, LamarckError
from lamarck_ledger.money.accounts import Standing, standing, standings, wallet

_LOOK_SECONDS = 0.1


class AgentReport(BaseModel):
    name: str
    status: Status
    parent: str | None
    balance: Nanos
    spent: Nanos
    """On model calls, notional ones included. Births and rent are left out."""
    earned: Nanos
    spent_notional: Nanos
    lineage: str
    generation: int
    origin: str
    episodes: int
    jobs_passed: int
    jobs_tried: int
    protected: bool
    auto_apply_patches: bool | None
    born_at: float
    died_at: float | None
    cause_of_death: str | None


class EpisodeReport(BaseModel):
    episode: str
    number: int
    agent: str
    harness: Source
    status: Result
    output: str
    cost: Nanos
    earned: Nanos
    task: str | None
    job: str | None
    passed: bool | None
    excused: bool
    detail: str
    errors: str
    edit_reason: str | None
    started_at: float
    ended_at: float | None

    @classmethod
    def of(cls, episode: Episode) -> "EpisodeReport":
        return cls(episode=episode.id, **vars(episode))


def report_on(conn: Connection, name: str) -> AgentReport:
    agent = records.get(conn, name)
    return _report(agent, standing(conn, wallet(name)), board.score(conn, name))


def report_on_all(conn: Connection, *statuses: Status) -> list[AgentReport]:
    money, scores = standings(conn), board.scores(conn)
    nothing, untried = standing(conn, wallet("")), Score(0, 0)
    return [
        _report(agent, money.get(wallet(agent.name), nothing), scores.get(agent.name, untried))
        for agent in records.listing(conn, *statuses)
    ]


def _report(agent: Agent, money: Standing, score: Score) -> AgentReport:
    return AgentReport(
        name=agent.name,
        status=agent.status,
        parent=agent.parent,
        balance=money.balance,
        spent=money.spent + money.spent_notional,
        earned=money.earned,
        spent_notional=money.spent_notional,
        lineage=agent.lineage,
        generation=agent.generation,
        origin=agent.origin,
        episodes=agent.episodes,
        jobs_passed=score.passed,
        jobs_tried=score.tried,
        protected=agent.protected,
        auto_apply_patches=agent.auto_apply_patches,
        born_at=agent.born_at,
        died_at=agent.died_at,
        cause_of_death=agent.cause_of_death,
    )


@dataclass(frozen=True)
class AgentActions:
    db: Database
    runs: Runs
    wake_now: Callable[[str, Errand], Awaitable[Episode]]
    redactor: Callable[[], Redactor]
    _unattended: set[asyncio.Task[EpisodeReport]] = field(default_factory=set)

    async def show(self, name: str) -> AgentReport:
        return await self.db.read(report_on, name)

    async def listing(self, *statuses: Status) -> list[AgentReport]:
        """In order of birth."""
        return await self.db.read(report_on_all, *statuses)

    async def wake(self, name: str, task: str | None, job: str | None) -> EpisodeReport:
        errand = Errand(task and self.redactor().redact(task), job)
        return EpisodeReport.of(await self.wake_now(name, errand))

    async def begin_waking(self, name: str, task: str | None, job: str | None) -> str:
        """Returns the episode's id once it has begun, so that it can be watched."""
        running = [e for e in await self.episodes(name, 1) if e.status is Result.RUNNING]
        if running:
            raise Conflict(f"{name} is awake already, in episode {running[0].episode}.")
        before = await self.db.read(records.get, name)
        waking = asyncio.create_task(self.wake(name, task, job))
        self._unattended.add(waking)
        waking.add_done_callback(self._attend)
        while not (await asyncio.wait([waking], timeout=_LOOK_SECONDS))[0]:
            if (await self.db.read(records.get, name)).episodes > before.episodes:
                return log.next_id(before)
        return waking.result().episode

    def _attend(self, waking: asyncio.Task[EpisodeReport]) -> None:
        self._unattended.discard(waking)
        if not waking.cancelled() and (error := waking.exception()):
            structlog.get_logger().warning("wake.failed", exc_info=error)

    async def episodes(
        self, name: str | None, limit: int, before: int | None = None
    ) -> list[EpisodeReport]:
        """Newest first. With no name, everyone's."""
        if name is not None:
            await self.db.read(records.get, name)
        return [EpisodeReport.of(e) for e in await self.db.read(log.recent, name, limit, before)]

    async def episode(self, episode: str) -> EpisodeReport:
        return EpisodeReport.of(await self.db.read(log.get, episode))

    async def suspend(self, name: str) -> AgentReport:
        def pause(conn: Connection) -> None:
            records.set_suspended(conn, name, True)
            permits.revoke_agent(conn, name)

        await self.db.write(pause)
        await self.runs.stop_agent(name)
        return await self.show(name)

    async def resume(self, name: str) -> AgentReport:
        await self.db.write(records.set_suspended, name, False)
        return await self.show(name)

    async def protect(self, name: str, protected: bool) -> AgentReport:
        await self.db.write(records.set_protected, name, protected)
        return await self.show(name)

    async def auto_apply(self, name: str, auto_apply: bool | None) -> AgentReport:
        await self.db.write(records.set_auto_apply, name, auto_apply)
        return await self.show(name)

    async def message(self, name: str, text: str) -> None:
        if not 0 < len(text) <= inbox.MAX_CHARACTERS:
            raise LamarckError(f"A message holds 1 to {inbox.MAX_CHARACTERS:,} characters.")
        safe = self.redactor().redact(text)

        def post(conn: Connection) -> None:
            records.get_living(conn, name)
            inbox.post(conn, name, "message", safe)
            events.record(conn, "agent.messaged", actor="owner", agent=name, text=safe)

        await self.db.write(post)
