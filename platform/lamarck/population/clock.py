"""Colony time, in rounds. Rent, grace and culls are counted in it, so they all pause together.

In a standing colony a round is a day. In an experiment it is one episode for each living agent.
"""

from dataclasses import dataclass

from sqlalchemy import Column, Connection, Double, Integer, Table, select

from lamarck.agents import records
from lamarck.agents.records import Status
from lamarck.episodes.log import episodes
from lamarck.jobs import board
from lamarck.settings.live import Revision
from lamarck_ledger.db import metadata, now

ROUND_SECONDS = 24 * 3600
# After a longer silence the host was asleep, and no agent could work.
MAX_STEP_SECONDS = 3600
# Six sixths do not quite add up to one.
ROUNDING = 1e-9

# At most one row.
colony_clock = Table(
    "colony_clock",
    metadata,
    Column("rounds", Double, nullable=False),
    Column("seen_at", Double),
    Column("seen_episode", Integer, nullable=False),
)
_READING = select(colony_clock)


@dataclass(frozen=True)
class _Reading:
    rounds: float = 0
    seen_at: float | None = None
    seen_episode: int = 0


def rounds(conn: Connection) -> float:
    return _read(conn).rounds


def advance(conn: Connection, revision: Revision, *, running: bool = True) -> float:
    """Counts what has passed since the last call, and returns the time.

    `running` is False during a stop or an outage, which then count for nothing.
    """
    last = _read(conn)
    is_paid = has_paid_work(conn, revision)
    fair, newest = _episodes_since(conn, last.seen_episode, is_paid)
    if not running:
        step = 0.0
    elif revision.settings.population.preset == "standing":
        seconds = now(conn) - last.seen_at if is_paid and last.seen_at is not None else 0
        step = min(max(0, seconds), MAX_STEP_SECONDS) / ROUND_SECONDS
    else:
        step = fair and fair / max(1, records.count(conn, Status.ALIVE))
    return _write(conn, last.rounds + step, now(conn), newest)


def catch_up(conn: Connection, revision: Revision) -> None:
    """With no scheduler running, the owner's own wakes still count in an experiment."""
    if revision.settings.population.preset == "experiment":
        advance(conn, revision)


def has_come(time: float, due: float) -> bool:
    return time >= due - ROUNDING


def skip(conn: Connection, count: float = 1) -> float:
    """For an experiment in which nobody can be woken, and whose time would so never pass."""
    last = _read(conn)
    return _write(conn, last.rounds + count, last.seen_at, last.seen_episode)


def restart(conn: Connection) -> None:
    """The time for which no server was up counts for nothing."""
    conn.execute(colony_clock.update().values(seen_at=None))


def has_paid_work(conn: Connection, revision: Revision) -> bool:
    return board.has_paid_work(conn, revision.economy.bounty) or any(
        claim.bounty for claim in board.open_claims(conn)
    )


def _episodes_since(conn: Connection, seen: int, is_paid: bool) -> tuple[int, int]:
    """How many had a fair chance, and the last one counted. It stops before one still running."""
    query = select(episodes.c.number, episodes.c.ended_at, episodes.c.excused, episodes.c.job)
    fair = 0
    newer = query.where(episodes.c.number > seen).order_by(episodes.c.number)
    for number, ended_at, excused, job in conn.execute(newer).all():
        if ended_at is None:
            break
        fair, seen = fair + (not excused and (is_paid or job is not None)), number
    return fair, seen


def _read(conn: Connection) -> _Reading:
    return _Reading(*conn.execute(_READING).first() or ())


def _write(conn: Connection, time: float, seen_at: float | None, seen_episode: int) -> float:
    row = {"rounds": time, "seen_at": seen_at, "seen_episode": seen_episode}
    if not conn.execute(colony_clock.update().values(row)).rowcount:
        conn.execute(colony_clock.insert().values(row))
    return time
