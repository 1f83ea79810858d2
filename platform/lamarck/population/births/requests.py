"""An agent's request for a child, which waits until its episode is over."""

from sqlalchemy import Connection, select

from lamarck.agents import inbox, records
from lamarck.population.births import rules
from lamarck.population.births.order import Order
from lamarck.population.births.tables import birth_requests
from lamarck.settings.live import Revision
from lamarck_ledger import events


def ask(conn: Connection, parent: str, order: Order, revision: Revision, run: str) -> None:
    """Raises at once for what the rules already forbid. A repeat replaces the request."""
    rules.check(conn, order, revision)
    if order.name is not None:
        records.require_free(conn, order.name)
    if pending(conn, parent) is None:
        events.record(conn, "birth.requested", actor="agent", agent=parent, run=run)
    forget(conn, parent)
    row = {"parent": parent, "name": order.name, "seed": order.seed, "letter": order.letter}
    conn.execute(birth_requests.insert().values(**row, unfinished=list(order.unfinished)))


def pending(conn: Connection, parent: str) -> Order | None:
    row = conn.execute(select(birth_requests).where(birth_requests.c.parent == parent)).first()
    if row is None:
        return None
    return Order(
        "agent",
        name=row.name,
        parent=parent,
        seed=row.seed,
        mutate=True,
        letter=row.letter,
        unfinished=tuple(row.unfinished),
    )


def parents_waiting(conn: Connection) -> list[str]:
    return list(conn.scalars(select(birth_requests.c.parent).order_by(birth_requests.c.parent)))


def refuse(conn: Connection, parent: str, why: str) -> None:
    forget(conn, parent)
    events.record(conn, "birth.refused", actor="platform", agent=parent, facts={"why": why})
    if records.get(conn, parent).status is not records.Status.DEAD:
        inbox.post(conn, parent, "birth", f"Your request for a child was refused. {why}")


def forget(conn: Connection, parent: str) -> None:
    conn.execute(birth_requests.delete().where(birth_requests.c.parent == parent))
