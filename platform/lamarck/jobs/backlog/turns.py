"""The backlogs that a colony follows, and each time that one of their items was taken up."""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Integer,
    String,
    Table,
    Text,
    func,
    select,
)

from lamarck.jobs import adding, catalogue
from lamarck.jobs.records import NewJob
from lamarck.jobs.tables import AnyRow, job_attempts
from lamarck_ledger import events, flags
from lamarck_ledger.db import metadata
from lamarck_ledger.errors import LamarckError, NotFound
from lamarck_ledger.sql import storable

backlogs = Table(
    "backlogs",
    metadata,
    Column("path", String, primary_key=True),
    Column("bounty", BigInteger),
    Column("problem", Text),
)

backlog_turns = Table(
    "backlog_turns",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("path", String, nullable=False, index=True),
    Column("item", Integer, nullable=False),
    Column("title", Text, nullable=False),
    Column("version", String, nullable=False),
    Column("base", String, nullable=False),
    Column("outcome", String, nullable=False),
    Column("job", String),
    Column("note", Text, nullable=False),
    Column("branch", String),
    Column("commit", String),
    Column("merged", Boolean, nullable=False),
)


class Outcome(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"
    FAILED = "failed"
    BLOCKED = "blocked"
    UNFIT = "unfit"
    VOID = "void"  # It counts for nothing.


@dataclass(frozen=True)
class Followed:
    path: str
    bounty: int | None
    problem: str | None


@dataclass(frozen=True)
class Turn:
    path: str
    item: int
    title: str
    version: str
    base: str
    outcome: Outcome = Outcome.OPEN
    job: str | None = None
    note: str = ""
    branch: str | None = None
    commit: str | None = None
    merged: bool = False
    number: int | None = None


def follow(conn: Connection, path: str, bounty: int | None) -> bool:
    """Whether it is new. Following it again gives its stopped items a fresh start."""
    known = conn.execute(backlogs.delete().filter_by(path=path)).rowcount
    conn.execute(backlogs.insert().values(path=path, bounty=bounty))
    stopped = backlog_turns.c.outcome.in_([Outcome.FAILED, Outcome.BLOCKED, Outcome.UNFIT])
    conn.execute(
        backlog_turns.update().filter_by(path=path).where(stopped).values(outcome=Outcome.VOID)
    )
    events.record(conn, "backlog.followed", actor="owner", facts={"path": path})
    return not known


def forget(conn: Connection, path: str) -> None:
    if not conn.execute(backlogs.delete().filter_by(path=path)).rowcount:
        raise NotFound(
            f"{path} is not a backlog of this colony. `lamarck jobs backlog` lists them."
        )
    # An item that is under way keeps its turn, and is delivered if the file is followed again.
    withdraw(conn, path)
    events.record(conn, "backlog.forgotten", actor="owner", facts={"path": path})


def followed(conn: Connection) -> list[Followed]:
    return [Followed(*row) for row in conn.execute(select(backlogs).order_by(backlogs.c.path))]


def note_problem(conn: Connection, path: str, problem: str | None) -> None:
    problem = problem and storable(problem, 2000)
    conn.execute(backlogs.update().filter_by(path=path).values(problem=problem))
    if problem:
        flags.raise_flag(conn, "backlog", problem, key=f"backlog:{path}")


def history(conn: Connection, path: str) -> list[Turn]:
    """Oldest first, with each note that an attempt holds, unless its agent's death erased it."""
    turn, attempt = backlog_turns.c, job_attempts.c
    said = select(func.coalesce(attempt.blocked, attempt.feedback)).where(
        attempt.job == turn.job, attempt.holds_job, turn.note == ""
    )
    query = select(backlog_turns, said.limit(1).scalar_subquery().label("said"))
    query = query.where(turn.path == path, turn.outcome != Outcome.VOID).order_by(turn.number)
    found = []
    for row in conn.execute(query):
        values = row._asdict()
        known = {"note": values.pop("said") or row.note, "outcome": Outcome(row.outcome)}
        found.append(Turn(**values | known))
    return found


def attempt_at(conn: Connection, job: str) -> AnyRow | None:
    return conn.execute(select(job_attempts).filter_by(job=job, holds_job=True)).first()


def next_number(conn: Connection) -> int:
    return (conn.scalar(select(func.max(backlog_turns.c.number))) or 0) + 1


def begin(conn: Connection, turn: Turn, job: NewJob | None = None) -> None:
    if job and (rejected := adding.add(conn, [job], bounty=None, actor="platform").rejected):
        raise LamarckError(f"Item {turn.item} cannot be a job: {rejected[0].reason}.")
    conn.execute(backlog_turns.insert().values(_values(turn)))
    if turn.outcome is not Outcome.OPEN:
        _announce(conn, turn)


def end(conn: Connection, turn: Turn) -> None:
    conn.execute(backlog_turns.update().filter_by(number=turn.number).values(_values(turn)))
    _announce(conn, turn)


def withdraw(conn: Connection, path: str) -> bool:
    """Takes its item off the board. False when it is too late, as an agent has claimed it."""
    query = select(backlog_turns.c.job).filter_by(path=path, outcome=Outcome.OPEN)
    for job in conn.scalars(query).all():
        if attempt_at(conn, job) or not catalogue.withdraw(conn, job):
            return False
        conn.execute(backlog_turns.update().filter_by(job=job).values(outcome=Outcome.VOID))
    return True


def _values(turn: Turn) -> dict[str, object]:
    texts = {"note": storable(turn.note, 4000), "title": storable(turn.title, 100_000)}
    return {name: value for name, value in vars(turn).items() if name != "number"} | texts


def _announce(conn: Connection, turn: Turn) -> None:
    facts = {"path": turn.path, "item": turn.item, "branch": turn.branch, "merged": turn.merged}
    events.record(conn, f"backlog.{turn.outcome}", actor="platform", facts=facts)
    if turn.outcome in (Outcome.BLOCKED, Outcome.UNFIT):
        summary = f"Item {turn.item} of {turn.path} has stopped. `lamarck jobs backlog` says why."
        flags.raise_flag(conn, "backlog", summary, key=f"backlog:{turn.path}:{turn.item}")
