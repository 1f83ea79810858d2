"""The tables that the gates write."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, String, Table, Text

from lamarck_ledger.db import metadata

task_runs = Table(
    "task_runs",
    metadata,
    # A hash of the subject, and of the rules and models that it ran under.
    Column("conditions", String, primary_key=True),
    Column("job", String, primary_key=True, index=True),
    Column("attempt", Integer, primary_key=True),
    Column("passed", Boolean, nullable=False),
    Column("cost", BigInteger, nullable=False),
    Column("digest", String, nullable=False),
    # Empty unless it is a work job.
    Column("answer", Text, nullable=False),
    Column("feedback", Text, nullable=False),
)

trials = Table(
    "trials",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("identity", String, nullable=False, index=True),
    Column("behaviour", String, nullable=False, index=True),
    Column("record", JSON, nullable=False),
)

sealed_uses = Table(
    "sealed_uses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("candidate", String, nullable=False, unique=True),
    Column("question", String, nullable=False),
    Column("alpha", Double, nullable=False),
    # Every job that was charged the alpha, and how many of them, from the first, are run.
    Column("jobs", JSON, nullable=False),
    Column("tasks", Integer, nullable=False),
    Column("result", JSON),
)

promotions = Table(
    "promotions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("trial", Integer, nullable=False),
    Column("commit", String, nullable=False),
    Column("at", Double, nullable=False),
    Column("rolled_back_at", Double),
)

# Holds a row while promotion is armed.
arming = Table("arming", metadata, Column("armed_at", Double, primary_key=True))
