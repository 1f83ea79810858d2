"""The champion: the promoted version that new founders start from. Only the owner changes it."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from lamarck.gates.tables import arming, promotions
from lamarck_ledger import events
from lamarck_ledger.db import now
from lamarck_ledger.errors import Conflict


@dataclass(frozen=True)
class Promotion:
    id: int
    trial: int
    commit: str
    at: float
    rolled_back_at: float | None


def history(conn: Connection) -> list[Promotion]:
    """Newest first."""
    rows = conn.execute(select(promotions).order_by(promotions.c.id.desc()))
    return [Promotion(*row) for row in rows]


def reigning(conn: Connection) -> Promotion | None:
    return next((each for each in history(conn) if each.rolled_back_at is None), None)


def current(conn: Connection) -> str | None:
    """The champion's commit, if anything has been promoted."""
    promotion = reigning(conn)
    return promotion.commit if promotion else None


def is_armed(conn: Connection) -> bool:
    return conn.execute(select(arming)).first() is not None


def set_armed(conn: Connection, armed: bool) -> None:
    if armed != is_armed(conn):
        conn.execute(arming.insert().values(armed_at=now(conn)) if armed else arming.delete())
        events.record(conn, "promotion.armed" if armed else "promotion.disarmed", actor="owner")


def crown(conn: Connection, trial: int, commit: str) -> None:
    if not is_armed(conn):
        raise Conflict("Promotion is not armed. `lamarck arm` walks the checklist.")
    conn.execute(promotions.insert().values(trial=trial, commit=commit, at=now(conn)))
    facts = {"trial": trial, "version": commit}
    events.record(conn, "promotion.made", actor="owner", facts=facts)


def roll_back(conn: Connection) -> None:
    promotion = reigning(conn)
    if promotion is None:
        raise Conflict("Nothing has been promoted, so there is nothing to roll back.")
    conn.execute(promotions.update().filter_by(id=promotion.id).values(rolled_back_at=now(conn)))
    facts = {"trial": promotion.trial, "version": promotion.commit}
    events.record(conn, "promotion.rolled_back", actor="owner", facts=facts)
