"""The record of every episode."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Float,
    Index,
    Integer,
    Row,
    String,
    Table,
    Text,
    func,
    select,
)

from lamarck.agents import records
from lamarck_ledger import events
from lamarck_ledger.db import metadata, now
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import NotFound

episodes = Table(
    "episodes",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    Column("agent", String, nullable=False),
    Column("harness", String, nullable=False),
    Column("harness_hash", String, nullable=False),
    Column("status", String, nullable=False, index=True),
    Column("excused", Boolean, nullable=False, default=False),
    Column("task", Text),
    Column("job", String),
    Column("passed", Boolean),
    Column("cost", BigInteger, nullable=False, default=0),
    Column("earned", BigInteger, nullable=False, default=0),
    Column("detail", Text, nullable=False, default=""),
    Column("output", Text, nullable=False, default=""),
    Column("errors", Text, nullable=False, default=""),
    Column("edit_reason", Text),
    Column("started_at", Float, nullable=False),
    Column("ended_at", Float),
    Index("ix_episodes_agent_number", "agent", "number"),
)


class Source(StrEnum):
    """Which harness ran."""

    CURRENT = "current"
    LAST_GOOD = "last_good"
    REFERENCE = "reference"


class Result(StrEnum):
    RUNNING = "running"
    OK = "ok"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Episode:
    number: int  # Counts across the whole colony.
    id: str
    agent: str
    harness: Source
    harness_hash: str
    status: Result
    excused: bool  # A refusal for budget, an outage or a stop got in its way.
    task: str | None
    job: str | None
    passed: bool | None
    cost: int
    earned: int
    detail: str
    output: str
    errors: str
    edit_reason: str | None
    started_at: float
    ended_at: float | None

    @property
    def harness_failed(self) -> bool:
        return self.status in (Result.CRASHED, Result.TIMEOUT) and not self.excused


def _episode(row: Row[Any]) -> Episode:
    values = row._asdict()
    values.update(harness=Source(row.harness), status=Result(row.status))
    return Episode(**values)


def next_id(agent: records.Agent) -> str:
    return f"{agent.name}.{agent.episodes + 1}"


def start(
    conn: Connection,
    episode: str,
    agent: str,
    harness: Source,
    harness_hash: str,
    task: str | None,
    job: str | None,
) -> None:
    records.count_wake(conn, agent)
    conn.execute(
        episodes.insert().values(
            id=episode,
            agent=agent,
            harness=harness,
            harness_hash=harness_hash,
            status=Result.RUNNING,
            task=task,
            job=job,
            started_at=now(conn),
        )
    )
    facts = {"harness": harness, "job": job}
    events.record(conn, "episode.started", actor="platform", agent=agent, run=episode, facts=facts)


def note(conn: Connection, /, episode: str, **values: object) -> None:
    conn.execute(episodes.update().where(episodes.c.id == episode).values(values))


def end(conn: Connection, episode: Episode) -> Episode:
    ended = replace(episode, ended_at=now(conn))
    note(conn, ended.id, **{name: value for name, value in vars(ended).items() if name != "number"})
    facts = {
        "status": ended.status,
        "harness": ended.harness,
        "job": ended.job,
        "passed": ended.passed,
        "cost": to_text(ended.cost),
        "earned": to_text(ended.earned),
    }
    events.record(
        conn, "episode.ended", actor="platform", agent=ended.agent, run=ended.id, facts=facts
    )
    return ended


def get(conn: Connection, episode: str) -> Episode:
    row = conn.execute(select(episodes).where(episodes.c.id == episode)).first()
    if row is None:
        raise NotFound(f"There is no episode {episode!r:.80}. `lamarck log AGENT` lists them.")
    return _episode(row)


def recent(
    conn: Connection, agent: str | None, limit: int, before: int | None = None
) -> list[Episode]:
    """Newest first."""
    query = select(episodes).order_by(episodes.c.number.desc()).limit(limit)
    if agent is not None:
        query = query.where(episodes.c.agent == agent)
    if before is not None:
        query = query.where(episodes.c.number < before)
    return [_episode(row) for row in conn.execute(query)]


def unfinished(conn: Connection) -> list[str]:
    return list(conn.scalars(select(episodes.c.id).where(episodes.c.status == Result.RUNNING)))


def count(conn: Connection) -> int:
    return conn.scalar(select(func.max(episodes.c.number))) or 0
