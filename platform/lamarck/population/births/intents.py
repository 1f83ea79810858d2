"""Holds a newborn's name while its birth is under way."""

from itertools import count

from sqlalchemy import Connection, func, select

from lamarck.agents import records
from lamarck.agents.records import agents
from lamarck.population.births import rules
from lamarck.population.births.order import Order
from lamarck.population.births.tables import birth_intents
from lamarck.settings.live import Revision
from lamarck_ledger.errors import Conflict

_MAX_STEM_CHARACTERS = 52


def begin(conn: Connection, order: Order, revision: Revision) -> str:
    """Refuses early, so that a birth which cannot happen costs no self-test and no model call."""
    name = order.name
    # An agent's choice was free when it asked. It does not lose its child if it no longer is.
    if name is None or (order.by == "agent" and not _is_free(conn, name)):
        name = _next_name(conn, order.parent)
    records.require_free(conn, name)
    if not _is_free(conn, name):
        raise Conflict(f"The name {name} is taken by an agent that is being born.")
    rules.check(conn, order, revision)
    conn.execute(birth_intents.insert().values(folded_name=name.lower(), name=name))
    return name


def end(conn: Connection, name: str) -> None:
    conn.execute(birth_intents.delete().where(birth_intents.c.name == name))


def unfinished(conn: Connection) -> list[str]:
    return list(conn.scalars(select(birth_intents.c.name)))


def _is_free(conn: Connection, name: str) -> bool:
    held = select(birth_intents.c.name).where(birth_intents.c.folded_name == name.lower())
    return not records.is_taken(conn, name) and conn.scalar(held) is None


def _next_name(conn: Connection, parent: str | None) -> str:
    if parent is None:
        stem, kin = "founder", agents.c.generation == 0
    else:
        lineage = records.get(conn, parent).lineage
        stem, kin = lineage[:_MAX_STEM_CHARACTERS], agents.c.lineage == lineage
    first = conn.execute(select(func.count()).where(kin)).scalar_one() + 1
    names = (f"{stem}-{number}" for number in count(first))
    return next(name for name in names if _is_free(conn, name))
