"""The audit trail and the owner's inbox."""

from sqlalchemy import BigInteger, Column, Double, Index, LargeBinary, String, Table, Text, text

from lamarck_ledger.db import metadata
from lamarck_ledger.sql import RowId

events = Table(
    "events",
    metadata,
    Column("id", RowId, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("kind", String, nullable=False),
    Column("actor", String, nullable=False),
    Column("agent", String),
    Column("run", String),
    # JSON kept as text, because the seal covers its exact bytes.
    Column("facts", Text, nullable=False),
    Column("seal", LargeBinary, nullable=False),
    Index(None, "kind", "id"),
    Index(None, "agent", "id"),
    Index(None, "run", "id"),
)

event_texts = Table(
    "event_texts",
    metadata,
    Column("event_id", RowId, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
)

_OPEN = text("resolved_at IS NULL")

flags = Table(
    "flags",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("kind", String, nullable=False),
    Column("summary", Text, nullable=False),
    Column("agent", String, index=True),
    Column("key", String),
    Column("facts", Text, nullable=False),
    Column("text", Text),
    Column("count", BigInteger, nullable=False),
    Column("raised_at", Double, nullable=False),
    Column("last_raised_at", Double, nullable=False),
    Column("resolved_at", Double),
    Index("ix_flags_open_key", "key", unique=True, sqlite_where=_OPEN, postgresql_where=_OPEN),
    Index("ix_flags_open", "id", sqlite_where=_OPEN, postgresql_where=_OPEN),
)
