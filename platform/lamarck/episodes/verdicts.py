"""What is known of each harness, by agent and hash. It is kept where no agent can change it."""

from dataclasses import dataclass

from sqlalchemy import Boolean, Column, Connection, String, Table, Text, select

from lamarck_ledger import events
from lamarck_ledger.db import metadata

harness_verdicts = Table(
    "harness_verdicts",
    metadata,
    Column("agent", String, primary_key=True),
    Column("harness_hash", String, primary_key=True),
    Column("stands", Boolean, nullable=False),
    Column("cause", Text, nullable=False),
    Column("traceback", Text, nullable=False),
)


@dataclass(frozen=True)
class Verdict:
    stands: bool
    cause: str = ""  # The platform's words.
    traceback: str = ""  # Whatever the harness printed.


def get(conn: Connection, agent: str, harness_hash: str) -> Verdict | None:
    columns = harness_verdicts.c
    query = select(columns.stands, columns.cause, columns.traceback)
    row = conn.execute(
        query.where(columns.agent == agent, columns.harness_hash == harness_hash)
    ).first()
    return Verdict(*row) if row else None


def put(conn: Connection, agent: str, harness_hash: str, verdict: Verdict) -> None:
    forget(conn, agent, harness_hash)
    row = {"agent": agent, "harness_hash": harness_hash, **vars(verdict)}
    conn.execute(harness_verdicts.insert().values(row))
    kind = "harness.passed" if verdict.stands else "harness.failed"
    facts = {"harness_hash": harness_hash, "cause": verdict.cause}
    events.record(conn, kind, actor="platform", agent=agent, facts=facts)


def forget(conn: Connection, agent: str, harness_hash: str) -> None:
    columns = harness_verdicts.c
    conn.execute(
        harness_verdicts.delete().where(
            columns.agent == agent, columns.harness_hash == harness_hash
        )
    )
