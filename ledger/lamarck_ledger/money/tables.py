"""The journal, and the running totals that can all be rebuilt from it."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, LargeBinary, String, Table, text

from lamarck_ledger.db import metadata
from lamarck_ledger.sql import RowId, SortedText


def _counters(*names: str) -> list[Column[Any]]:
    return [Column(name, BigInteger, nullable=False, server_default="0") for name in names]


def _index_of_transfers(column: str) -> Index:
    # Model calls are nearly all of the journal, and do not pay for these.
    only = text("model IS NULL")
    name = f"ix_ledger_transfers_{column}"
    return Index(name, column, "id", sqlite_where=only, postgresql_where=only)


TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
SPENDING = ("spent", "spent_notional", "calls", *TOKENS)
DAILY_KEY = ("lineage", "agent", "day", "model")

# One row is both halves of a double entry, so the books cannot be left unbalanced.
entries = Table(
    "ledger_entries",
    metadata,
    Column("id", RowId, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("key", SortedText, nullable=False, unique=True),
    Column("kind", String, nullable=False),
    Column("source", String, nullable=False),
    Column("target", String, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("agent", String),
    Column("lineage", String),
    Column("memo", String, nullable=False),
    Column("run", String),
    Column("model", String),
    Column("permits", String, nullable=False),
    *_counters("held", *TOKENS),
    Column("seal", LargeBinary, nullable=False),
    Index(None, "agent", "id"),
    Index(None, "lineage", "id"),
    Index(None, "run", "id"),
    *map(_index_of_transfers, ("kind", "source", "target")),
)

accounts = Table(
    "ledger_accounts",
    metadata,
    Column("name", SortedText, primary_key=True),
    *_counters("balance", "earned", "rent"),
    sqlite_with_rowid=False,
)

# Open holds only. Resolving one deletes it and adds an entry with the same key.
holds = Table(
    "ledger_holds",
    metadata,
    Column("key", String, primary_key=True),
    Column("at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("amount", BigInteger, nullable=False),
    # Who pays and for which model, as JSON.
    Column("terms", String, nullable=False),
    Column("asked", BigInteger, nullable=False),
    Column("minimum", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

meters = Table(
    "ledger_meters",
    metadata,
    Column("key", SortedText, primary_key=True),
    # The owner's cap for this one agent or lineage, in place of the colony's default.
    Column("cap", BigInteger),
    *_counters("held", *SPENDING),
    sqlite_with_rowid=False,
)

daily_spending = Table(
    "ledger_daily_spending",
    metadata,
    *[Column(name, SortedText, primary_key=True) for name in DAILY_KEY],
    *_counters(*SPENDING),
    # Without the day, SQLite would scan this for grouping, at a look-up for each row.
    Index(None, "agent", "day"),
    sqlite_with_rowid=False,
)

# At most one row.
budget = Table(
    "ledger_budget",
    metadata,
    Column("total", BigInteger, nullable=False),
    Column("per_month", BigInteger),
    Column("per_day", BigInteger),
    Column("per_lineage", BigInteger),
    Column("per_agent", BigInteger),
    Column("reinvest", Boolean, nullable=False),
)

alerts = Table(
    "ledger_alerts", metadata, Column("key", String, primary_key=True), sqlite_with_rowid=False
)
