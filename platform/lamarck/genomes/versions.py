"""Which commit is which version of whose genome.

These rows are the authority and git's branches follow them, so a change to a genome can commit
or fail together with the money and the records that go with it.
"""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import (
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

from lamarck_ledger.db import metadata, now
from lamarck_ledger.errors import NotFound

_SHORTEST_PREFIX = 4

versions = Table(
    "genome_versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", String, nullable=False),
    Column("commit", String, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("harness_hash", String, nullable=False),
    Column("summary", Text, nullable=False),
    Column("episode", String),
    Column("at", Float, nullable=False),
    Index("ix_genome_versions_agent_id", "agent", "id"),
)


class Change(StrEnum):
    BIRTH = "birth"
    EPISODE = "episode"
    EDIT = "edit"  # An episode that changed the harness.
    FALLBACK = "fallback"
    PROPOSAL = "proposal"  # An edit that waits for the owner, beside the branch.
    OWNER = "owner"


@dataclass(frozen=True)
class Draft:
    """A commit that is in git, and becomes a version once its row is stored."""

    agent: str
    commit: str
    kind: Change
    harness_hash: str
    summary: str
    episode: str | None


@dataclass(frozen=True)
class Version(Draft):
    id: int
    at: float


def _version(row: Row[Any]) -> Version:
    return replace(Version(**row._asdict()), kind=Change(row.kind))


def add(conn: Connection, draft: Draft) -> None:
    conn.execute(versions.insert().values(**asdict(draft), at=now(conn)))


def head(conn: Connection, agent: str) -> Version:
    query = select(versions).where(versions.c.agent == agent, versions.c.kind != Change.PROPOSAL)
    row = conn.execute(query.order_by(versions.c.id.desc()).limit(1)).first()
    if row is None:
        raise NotFound(f"There is no agent named {agent!r:.80}. `lamarck ls` lists them.")
    return _version(row)


def heads(conn: Connection) -> dict[str, str]:
    latest = select(func.max(versions.c.id)).where(versions.c.kind != Change.PROPOSAL)
    query = select(versions.c.agent, versions.c.commit)
    rows = conn.execute(query.where(versions.c.id.in_(latest.group_by(versions.c.agent))))
    return {row.agent: row.commit for row in rows}


def history(
    conn: Connection,
    agent: str,
    *kinds: Change,
    limit: int | None = None,
    before: int | None = None,
) -> list[Version]:
    """Newest first."""
    query = select(versions).where(versions.c.agent == agent)
    if kinds:
        query = query.where(versions.c.kind.in_(kinds))
    if before is not None:
        query = query.where(versions.c.id < before)
    return [
        _version(row) for row in conn.execute(query.order_by(versions.c.id.desc()).limit(limit))
    ]


def by_commit(conn: Connection, prefix: str) -> Version:
    """A version of any agent, by the start of its commit id."""
    rows: list[Row[Any]] = []
    if len(prefix) >= _SHORTEST_PREFIX and prefix.isalnum():
        starts = versions.c.commit.between(prefix.lower(), prefix.lower() + "g")
        rows = list(conn.execute(select(versions).where(starts).limit(2)))
    if len({row.commit for row in rows}) != 1:
        cause = "Several versions start with" if rows else "No version starts with"
        raise NotFound(f"{cause} {prefix!r:.50}. `lamarck genome log AGENT` lists them.")
    return _version(rows[0])
