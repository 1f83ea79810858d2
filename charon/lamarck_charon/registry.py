"""Everything that an agent makes is listed here before it exists."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select

from lamarck_charon.tables import resources, teardowns
from lamarck_ledger import flags
from lamarck_ledger.db import now
from lamarck_ledger.errors import Conflict, NotFound
from lamarck_ledger.sql import Prepared, clamp_id, storable

# The kind of what an agent sets up elsewhere and declares with a recipe.
DECLARED = "declared"

MAX_DECLARED = 100
MAX_NAME_CHARACTERS = 200


class State(StrEnum):
    LIVE = "live"
    CONDEMNED = "condemned"
    FAILED = "failed"
    """Given up on, and flagged."""
    GONE = "gone"
    RESOLVED = "resolved"
    """The owner has taken it off Charon's hands."""


REMAINING = (State.LIVE, State.CONDEMNED, State.FAILED)


@dataclass(frozen=True, slots=True)
class Resource:
    """For a declared resource, `name` and `details` are an agent's text."""

    id: int
    kind: str
    ref: str
    agent: str | None
    name: str
    details: dict[str, Any]
    depends_on: tuple[int, ...]
    state: State
    created_at: float
    attempts: int = 0
    next_attempt_at: float | None = None
    error: str | None = None
    ended_at: float | None = None
    was_found: bool | None = None


_NEW_COLUMNS = ("kind", "ref", "agent", "name", "details", "depends_on", "state", "created_at")
_ADD = Prepared(
    insert(resources)
    .values({name: bindparam(name) for name in _NEW_COLUMNS})
    .returning(resources.c.id)
)
_FIND = Prepared(
    select(resources.c.id).where(
        resources.c.kind == bindparam("kind"), resources.c.ref == bindparam("ref")
    )
)
_REMOVE = Prepared(
    delete(resources).where(resources.c.id == bindparam("id")).returning(resources.c.state)
)
_IS_CONDEMNED = Prepared(select(teardowns).where(teardowns.c.agent == bindparam("agent")))


def register(
    conn: Connection,
    *,
    kind: str,
    ref: str,
    agent: str | None,
    name: str = "",
    details: Mapping[str, Any] | None = None,
    depends_on: Collection[int] = (),
) -> int:
    """Call this, and commit, before making the thing. A repeat returns the same id.

    `ref` is what the kind's destroyer knows it by. It is destroyed before those in `depends_on`.
    A condemned agent can register nothing; what the platform makes for itself has no agent.
    """
    if agent is not None and is_condemned(conn, agent):
        raise Conflict(f"{agent} is dead, so nothing more can be made in its name.")
    needs = tuple(sorted(set(depends_on)))
    if known := find(conn, kind, ref):
        same = (known.agent, known.details, known.depends_on) == (agent, _as_read(details), needs)
        if same and known.state is State.LIVE:
            return known.id
        if known.state in REMAINING:
            why = "with other details" if known.state is State.LIVE else "and is being torn down"
            raise Conflict(f"{known.name!r} is already registered as resource {known.id}, {why}.")
        mark_gone(conn, known.id)
    if kind == DECLARED and _count_declared(conn, agent) >= MAX_DECLARED:
        raise Conflict(f"An agent can declare at most {MAX_DECLARED} resources.")
    if needs:
        own = set(conn.scalars(select(resources.c.id).where(resources.c.agent == agent)))
        if unknown := [need for need in needs if need not in own]:
            raise NotFound(f"depends_on names {unknown[0]}, which is not one of your resources.")
    return add(conn, kind, ref, agent, name, details, needs)


def add(
    conn: Connection,
    kind: str,
    ref: str,
    agent: str | None,
    name: str = "",
    details: Mapping[str, Any] | None = None,
    depends_on: tuple[int, ...] = (),
) -> int:
    """Adds a row with none of `register`'s checks, for an orphan that exists already."""
    row = {
        "kind": kind,
        "ref": ref,
        "agent": agent,
        "name": storable(name or ref, MAX_NAME_CHARACTERS),
        "details": json.dumps(dict(details or {})),
        "depends_on": json.dumps(depends_on),
        "state": State.LIVE.value,
        "created_at": now(conn),
    }
    resource_id: int = _ADD.all(conn, row)[0][0]
    return resource_id


def mark_gone(conn: Connection, resource_id: int) -> None:
    """For the maker of a thing that has ended it itself. The row is deleted; a repeat is fine."""
    if _REMOVE.first(conn, {"id": resource_id}) == (State.FAILED,):
        flags.resolve_key(conn, flag_key(resource_id))


def flag_key(resource_id: int) -> str:
    return f"teardown_failed:{resource_id}"


def is_condemned(conn: Connection, agent: str) -> bool:
    return _IS_CONDEMNED.first(conn, {"agent": agent}) is not None


def find(conn: Connection, kind: str, ref: str) -> Resource | None:
    row = _FIND.first(conn, {"kind": kind, "ref": ref})
    return get(conn, row[0]) if row else None


def get(conn: Connection, resource_id: int) -> Resource:
    row = conn.execute(select(resources).where(resources.c.id == clamp_id(resource_id))).first()
    if row is None:
        raise NotFound(f"There is no resource {resource_id}. `lamarck resources` lists them.")
    return _resource(row)


def listing(
    conn: Connection,
    *,
    agent: str | None = None,
    kind: str | None = None,
    states: Collection[State] = REMAINING,
    after: int = 0,
    limit: int | None = None,
) -> list[Resource]:
    """Oldest first. By default, all that may still exist; `states=list(State)` adds the rest."""
    # The concatenation keeps SQLite on the far narrower index of the agent.
    state = resources.c.state if agent is None else resources.c.state + ""
    query = select(resources).where(state.in_(list(states)), resources.c.id > clamp_id(after))
    if agent is not None:
        query = query.where(resources.c.agent == agent)
    if kind is not None:
        query = query.where(resources.c.kind == kind)
    return [_resource(row) for row in conn.execute(query.order_by(resources.c.id).limit(limit))]


def _count_declared(conn: Connection, agent: str | None) -> int:
    declared = select(func.count()).where(resources.c.agent == agent, resources.c.kind == DECLARED)
    return conn.execute(declared).scalar_one()


def _as_read(details: Mapping[str, Any] | None) -> Any:
    return json.loads(json.dumps(dict(details or {})))


def _resource(row: Row[Any]) -> Resource:
    decoded = {
        "details": json.loads(row.details),
        "depends_on": tuple(json.loads(row.depends_on)),
        "state": State(row.state),
    }
    return Resource(**row._asdict() | decoded)
