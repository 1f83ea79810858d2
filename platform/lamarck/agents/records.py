"""One row for each agent, living or dead. Only the platform makes one."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    Integer,
    Row,
    String,
    Table,
    bindparam,
    func,
    select,
)

from lamarck_ledger import events
from lamarck_ledger.db import metadata, now
from lamarck_ledger.errors import Conflict, LamarckError, NotFound

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")

agents = Table(
    "agents",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    # A name is also a branch and a file, and some file systems ignore letter case.
    Column("folded_name", String, nullable=False, unique=True),
    Column("lineage", String, nullable=False, index=True),
    Column("parent", String, index=True),
    Column("generation", Integer, nullable=False),
    Column("status", String, nullable=False, index=True),
    Column("origin", String, nullable=False),
    Column("born_at", Float, nullable=False),
    Column("died_at", Float),
    Column("cause_of_death", String),
    Column("protected", Boolean, nullable=False, default=False),
    Column("auto_apply_patches", Boolean),
    Column("episodes", Integer, nullable=False, default=0),
    Column("last_woken_at", Float),
)


class Status(StrEnum):
    ALIVE = "alive"
    SUSPENDED = "suspended"
    DEAD = "dead"


@dataclass(frozen=True, slots=True)
class Agent:
    id: int
    name: str
    lineage: str
    parent: str | None
    generation: int
    status: Status
    origin: str  # In a few words, how it differs from its parent or what it was made from.
    born_at: float
    died_at: float | None
    cause_of_death: str | None
    protected: bool
    auto_apply_patches: bool | None  # None follows the colony's setting.
    episodes: int
    last_woken_at: float | None


_COLUMNS = [column for column in agents.c if column.name != "folded_name"]

# Building a statement costs more than running it, so those of every wake are built once.
_BY_NAME = select(*_COLUMNS).where(agents.c.name == bindparam("name"))
_COUNT = select(func.count()).where(agents.c.status.in_(bindparam("statuses")))


def _agent(row: Row[Any]) -> Agent:
    number, name, lineage, parent, generation, status, *rest = tuple[Any, ...](row)
    return Agent(number, name, lineage, parent, generation, Status(status), *rest)


def is_taken(conn: Connection, name: str) -> bool:
    return conn.scalar(select(agents.c.id).where(agents.c.folded_name == name.lower())) is not None


def require_free(conn: Connection, name: str) -> None:
    if not _NAME.fullmatch(name) or name.upper() == "HEAD":
        raise LamarckError(
            f"{name!r:.80} cannot be a name: use up to 63 letters, digits, - and _, "
            "starting with a letter or digit (git reserves HEAD)."
        )
    if is_taken(conn, name):
        raise Conflict(f"The name {name} is taken. Names are never reused, even after a death.")


def create(conn: Connection, name: str, *, parent: Agent | None, origin: str) -> Agent:
    require_free(conn, name)
    conn.execute(
        agents.insert().values(
            name=name,
            folded_name=name.lower(),
            lineage=parent.lineage if parent else name,
            parent=parent.name if parent else None,
            generation=parent.generation + 1 if parent else 0,
            status=Status.ALIVE,
            origin=origin,
            born_at=now(conn),
            # Otherwise a child would be a way around the owner's hold on its parent's edits.
            auto_apply_patches=parent.auto_apply_patches if parent else None,
        )
    )
    return get(conn, name)


def get(conn: Connection, name: str) -> Agent:
    row = conn.execute(_BY_NAME, {"name": name}).first() if _NAME.fullmatch(name) else None
    if row is None:
        raise NotFound(f"There is no agent named {name!r:.80}. `lamarck ls` lists them.")
    return _agent(row)


def get_living(conn: Connection, name: str) -> Agent:
    """Alive or suspended."""
    agent = get(conn, name)
    if agent.status is Status.DEAD:
        raise Conflict(f"{name} is dead, and death is final.")
    return agent


def get_active(conn: Connection, name: str) -> Agent:
    agent = get_living(conn, name)
    if agent.status is Status.SUSPENDED:
        raise Conflict(f"{name} is suspended. `lamarck resume {name}` lets it run again.")
    return agent


def listing(conn: Connection, *statuses: Status) -> list[Agent]:
    """In order of birth, so a parent always comes before its children."""
    query = select(*_COLUMNS).order_by(agents.c.id)
    if statuses:
        query = query.where(agents.c.status.in_(statuses))
    return [_agent(row) for row in conn.execute(query)]


def living(conn: Connection) -> list[Agent]:
    return listing(conn, Status.ALIVE, Status.SUSPENDED)


def count(conn: Connection, *statuses: Status) -> int:
    return conn.execute(_COUNT, {"statuses": statuses}).scalar_one()


def count_living(conn: Connection) -> int:
    return count(conn, Status.ALIVE, Status.SUSPENDED)


def children(conn: Connection, name: str) -> list[Agent]:
    query = select(*_COLUMNS).where(agents.c.parent == name).order_by(agents.c.id)
    return [_agent(row) for row in conn.execute(query)]


def ancestors(conn: Connection, name: str) -> list[Agent]:
    """The parent first, the founder last."""
    line = [get(conn, name)]
    while parent := line[-1].parent:
        line.append(get(conn, parent))
    return line[1:]


def set_suspended(conn: Connection, name: str, suspended: bool) -> None:
    status = Status.SUSPENDED if suspended else Status.ALIVE
    if get_living(conn, name).status is not status:
        _update(conn, name, status=status)
        kind = "agent.suspended" if suspended else "agent.resumed"
        events.record(conn, kind, actor="owner", agent=name)


def set_protected(conn: Connection, name: str, protected: bool) -> None:
    _owner_sets(conn, name, protected=protected)


def set_auto_apply(conn: Connection, name: str, auto_apply: bool | None) -> None:
    _owner_sets(conn, name, auto_apply_patches=auto_apply)


def mark_dead(conn: Connection, name: str, cause: str) -> None:
    _update(conn, name, status=Status.DEAD, died_at=now(conn), cause_of_death=cause)


def count_wake(conn: Connection, name: str) -> None:
    _update(conn, name, episodes=agents.c.episodes + 1, last_woken_at=now(conn))


def _owner_sets(conn: Connection, name: str, **values: bool | None) -> None:
    get_living(conn, name)
    _update(conn, name, **values)
    events.record(conn, "agent.changed", actor="owner", agent=name, facts=values)


def _update(conn: Connection, name: str, **values: object) -> None:
    conn.execute(agents.update().where(agents.c.name == name).values(values))
