"""The tables that the jobs layer writes."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Row,
    String,
    Table,
    Text,
)

from lamarck_ledger.db import metadata

type AnyRow = Row[*tuple[Any, ...]]

jobs = Table(
    "jobs",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    # Duplicates share a fingerprint. They are found by either of the next two.
    Column("fingerprint", String, nullable=False),
    Column("wording", String, nullable=False, index=True),
    Column("likeness", String, index=True),
    Column("split", String, nullable=False),
    Column("status", String, nullable=False),
    Column("bounty", BigInteger),
    Column("claims", Integer, nullable=False, default=0),
    Column("wrong_answers", Integer, nullable=False, default=0),
    Column("source", String, nullable=False),
    Column("checker", String, nullable=False),
    Column("prompt", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("spec", Text, nullable=False),
    Column("kit", String),
    Column("has_files", Boolean, nullable=False),
    Column("quarantine", Text),
    Column("position", Integer),
    Index("ix_jobs_queue", "split", "status", "claims", "number", "bounty"),
    Index("ix_jobs_bounty", "split", "status", "bounty"),
    Index("ix_jobs_source", "source", "claims"),
)

job_attempts = Table(
    "job_attempts",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("episode", String, nullable=False, unique=True),
    Column("job", String, ForeignKey(jobs.c.id), nullable=False),
    Column("agent", String, nullable=False),
    Column("lineage", String, nullable=False),
    # False for an owner's run outside the economy: nothing is escrowed and the job is untouched.
    Column("holds_job", Boolean, nullable=False),
    Column("bounty", BigInteger, nullable=False),
    Column("claimed_at", Double, nullable=False),
    Column("closed_at", Double, index=True),
    # Null while open, and for good if the attempt was excused.
    Column("passed", Boolean),
    Column("delivered", Boolean, nullable=False, default=False),
    Column("feedback", Text),
    Column("answer", Text),
    Column("changes", Text),
    Column("blocked", Text),
    Index("ix_job_attempts_tried", "agent", "job"),
    Index("ix_job_attempts_delivery", "agent", "delivered", "number"),
    Index("ix_job_attempts_history", "agent", "number", "passed"),
)

job_generators = Table(
    "job_generators",
    metadata,
    Column("source", String, primary_key=True),
    Column("position", Integer, nullable=False),
    # Tasks made since the last batch that held a new one.
    Column("repeats", Integer, nullable=False),
)
