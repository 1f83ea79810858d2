"""The audit trail. Ids rise in commit order, so a reader with a cursor misses nothing."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, true, update

from lamarck_ledger.chain import Chain
from lamarck_ledger.db import now
from lamarck_ledger.sql import clamp_id, page_size, storable
from lamarck_ledger.tables import event_texts, events, flags

type Actor = Literal["owner", "platform", "agent"]

MAX_TEXT_CHARACTERS = 65_536
# For a reader this close to the end, one scan costs less than a query for each kind.
_FEW_EVENTS = 2000
_LATEST = select(func.max(events.c.id))

chain = Chain(events)


@dataclass(frozen=True, slots=True)
class Event:
    id: int
    at: float
    kind: str
    actor: Actor
    agent: str | None
    run: str | None
    facts: dict[str, Any]
    text: str | None


def record(
    conn: Connection,
    kind: str,
    *,
    actor: Actor,
    agent: str | None = None,
    run: str | None = None,
    facts: Mapping[str, Any] | None = None,
    text: str | None = None,
) -> int:
    """`facts` is sealed for good. Whatever an agent wrote goes in `text`, which can be erased."""
    if not all(name is None or isinstance(name, str) for name in (kind, actor, agent, run)):
        raise TypeError("An event's kind, actor, agent and run must be strings.")
    event_id = chain.append(
        conn, (now(conn), kind, actor, agent, run, json.dumps(dict(facts or {})))
    )
    if text is not None:
        row = {"event_id": event_id, "text": storable(text, MAX_TEXT_CHARACTERS)}
        conn.execute(insert(event_texts), row)
    return event_id


def after(
    conn: Connection,
    cursor: int,
    *,
    limit: int = 100,
    kinds: Collection[str] | None = None,
    agent: str | None = None,
    run: str | None = None,
) -> list[Event]:
    """Events newer than the cursor, oldest first."""
    newer = events.c.id > clamp_id(cursor)
    if kinds is not None and latest_id(conn) - cursor <= _FEW_EVENTS:
        newer, kinds = newer & _is_among(kinds), None
    return _page(conn, newer, kinds, agent, run, limit=limit, newest_first=False)


def before(
    conn: Connection,
    cursor: int | None = None,
    *,
    limit: int = 100,
    kinds: Collection[str] | None = None,
    agent: str | None = None,
    run: str | None = None,
) -> list[Event]:
    """Events older than the cursor, newest first. With no cursor, the newest of all."""
    older = true() if cursor is None else events.c.id < clamp_id(cursor)
    return _page(conn, older, kinds, agent, run, limit=limit, newest_first=True)


def latest_id(conn: Connection) -> int:
    return conn.scalar(_LATEST) or 0


def erase_text(conn: Connection, agent: str) -> None:
    """Removes the agent's words from its events and flags. The chain still verifies."""
    its_events = select(events.c.id).where(events.c.agent == agent)
    conn.execute(delete(event_texts).where(event_texts.c.event_id.in_(its_events)))
    conn.execute(update(flags).where(flags.c.agent == agent).values(text=None))


def _is_among(kinds: Collection[str]) -> ColumnElement[bool]:
    # Adding "" keeps SQLite on a far narrower index: the id's, the agent's or the run's.
    return (events.c.kind + "").in_(list(kinds))


def _page(
    conn: Connection,
    beyond_cursor: ColumnElement[bool],
    kinds: Collection[str] | None,
    agent: str | None,
    run: str | None,
    *,
    limit: int,
    newest_first: bool,
) -> list[Event]:
    query = (
        select(events, event_texts.c.text)
        .outerjoin(event_texts, event_texts.c.event_id == events.c.id)
        .where(beyond_cursor)
        .order_by(events.c.id.desc() if newest_first else events.c.id)
        .limit(page_size(limit))
    )
    if agent is not None:
        query = query.where(events.c.agent == agent)
    if run is not None:
        query = query.where(events.c.run == run)
    if kinds is None:
        queries = [query]
    elif agent is None and run is None:
        # With IN, the database would sort every event of those kinds to find one page.
        queries = [query.where(events.c.kind == kind) for kind in set(kinds)]
    else:
        queries = [query.where(_is_among(kinds))]
    rows = [row for each in queries for row in conn.execute(each)]
    rows.sort(key=lambda row: row.id, reverse=newest_first)
    return [
        Event(r.id, r.at, r.kind, r.actor, r.agent, r.run, json.loads(r.facts), r.text)
        for r in rows[: page_size(limit)]
    ]
