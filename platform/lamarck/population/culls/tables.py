"""The tables that culls write. Times are colony rounds."""

from sqlalchemy import BigInteger, Column, Double, Integer, String, Table, Text

from lamarck_ledger.db import metadata

# One row for each living agent.
lives = Table(
    "cull_lives",
    metadata,
    Column("agent", String, primary_key=True),
    Column("born", Double, nullable=False),
    Column("spared_until", Double, nullable=False),
    # How much of each running total no longer counts towards its fitness.
    Column("past_earned", BigInteger, nullable=False, default=0),
    Column("past_spent", BigInteger, nullable=False, default=0),
    Column("past_rent", BigInteger, nullable=False, default=0),
    Column("past_episodes", Double, nullable=False, default=0),
    Column("past_rounds", Double, nullable=False, default=0),
)

culls = Table(
    "culls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("round", Double, nullable=False),
    Column("held_by", String, nullable=False),
)

cases = Table(
    "cull_cases",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", String, nullable=False, index=True),
    Column("cull", Integer, nullable=False, index=True),
    Column("ground", String, nullable=False),
    Column("reason", String, nullable=False),
    Column("state", String, nullable=False, index=True),
    Column("due", Double, nullable=False),
    Column("ruling", String),
    Column("plea", Text),
    Column("opinion", Text),
)

# Pleas not yet heard. An agent may file one before it is condemned.
pleas = Table(
    "cull_pleas",
    metadata,
    Column("agent", String, primary_key=True),
    Column("text", Text, nullable=False),
)
