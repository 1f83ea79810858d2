"""The registry, and the agents whose teardown has been ordered."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, String, Table, Text

from lamarck_ledger.db import metadata
from lamarck_ledger.sql import RowId

resources = Table(
    "charon_resources",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("kind", String, nullable=False),
    Column("ref", String, nullable=False),
    Column("agent", String, index=True),
    Column("name", String, nullable=False),
    Column("details", Text, nullable=False),
    Column("depends_on", Text, nullable=False),
    Column("state", String, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("next_attempt_at", Double),
    Column("error", Text),
    Column("ended_at", Double),
    # Whether a last-going resource was still there when its turn came.
    Column("was_found", Boolean),
    Index(None, "kind", "ref", unique=True),
    # Rows are deleted, and an id that came back could end somebody else's resource.
    sqlite_autoincrement=True,
)

teardowns = Table(
    "charon_teardowns",
    metadata,
    Column("agent", String, primary_key=True),
    Column("ordered_at", Double, nullable=False),
)
