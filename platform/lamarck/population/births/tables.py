"""The tables that births write."""

from sqlalchemy import JSON, BigInteger, Column, Integer, String, Table, Text

from lamarck_ledger.db import metadata

births = Table(
    "births",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", String, nullable=False, unique=True),
    Column("parent", String, index=True),
    Column("parent_episodes", Integer),
    # What it took of the quarter of the treasury that is set aside for default seeds.
    Column("default_seed", BigInteger, nullable=False),
    # A hash of all that decides how it behaves.
    Column("behaviour", String, nullable=False, index=True),
    Column("knobs", JSON, nullable=False),
)

# A birth under way. After a crash, these names say what may have been left half made.
birth_intents = Table(
    "birth_intents",
    metadata,
    Column("folded_name", String, primary_key=True),
    Column("name", String, nullable=False),
)

birth_requests = Table(
    "birth_requests",
    metadata,
    Column("parent", String, primary_key=True),
    Column("name", String),
    Column("seed", BigInteger),
    Column("letter", Text, nullable=False),
    Column("unfinished", JSON, nullable=False),
)

mutations = Table(
    "mutations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", String, nullable=False, index=True),
    # Whose genome was mutated. Null for the template.
    Column("source", String),
    Column("operator", String, nullable=False),
    Column("fate", String, nullable=False),
    Column("summary", Text, nullable=False),
    Column("random_seed", BigInteger, nullable=False),
)
