"""The tables that the scheduler writes."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Connection,
    Double,
    Integer,
    String,
    Table,
    Text,
    bindparam,
    select,
)

from lamarck_ledger.db import metadata

# One row for each living agent whose schedule has been read.
agendas = Table(
    "agendas",
    metadata,
    Column("agent", String, primary_key=True),
    Column("entries", JSON, nullable=False),
    Column("problem", Text),
    # The earliest of its entries, but not before `not_before`.
    Column("due_at", Double, index=True),
    Column("not_before", Double, nullable=False),
)

# One row for each agent, living or dead, that has been woken.
track_records = Table(
    "track_records",
    metadata,
    Column("agent", String, primary_key=True),
    Column("passed", Integer, nullable=False, default=0),
    Column("tried", Integer, nullable=False, default=0),
    Column("cost", BigInteger, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    Column("trouble", Text),
    Column("rests_until", Double, nullable=False, default=0),
    # What it had left to spend when a call was last refused for that.
    Column("short_at", BigInteger, nullable=False, default=0),
)

# How far the scheduler has come: the last event read, the last round of rent.
bookmarks = Table(
    "scheduler_bookmarks",
    metadata,
    Column("name", String, primary_key=True),
    Column("position", BigInteger, nullable=False),
)
_POSITION = select(bookmarks.c.position).filter_by(name=bindparam("name"))


def bookmark(conn: Connection, name: str) -> int:
    return conn.scalar(_POSITION, {"name": name}) or 0


def move_bookmark(conn: Connection, name: str, position: int) -> None:
    if not conn.execute(bookmarks.update().filter_by(name=name).values(position=position)).rowcount:
        conn.execute(bookmarks.insert().values(name=name, position=position))
