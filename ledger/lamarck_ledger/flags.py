"""The owner's inbox: things that need a person's attention."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, insert, select, update

from lamarck_ledger import events
from lamarck_ledger.db import now
from lamarck_ledger.errors import NotFound
from lamarck_ledger.sql import clamp_id, page_size, storable
from lamarck_ledger.tables import flags

MAX_SUMMARY_CHARACTERS = 2000

_OPEN = flags.c.resolved_at.is_(None)


@dataclass(frozen=True, slots=True)
class Flag:
    id: int
    kind: str
    summary: str
    agent: str | None
    key: str | None
    facts: dict[str, Any]
    text: str | None
    count: int
    raised_at: float
    last_raised_at: float
    resolved_at: float | None


def raise_flag(
    conn: Connection,
    kind: str,
    summary: str,
    *,
    agent: str | None = None,
    key: str | None = None,
    facts: Mapping[str, Any] | None = None,
    text: str | None = None,
) -> int:
    """An open flag with the same key is counted and brought up to date, not repeated."""
    latest: dict[str, Any] = {
        "summary": storable(summary, MAX_SUMMARY_CHARACTERS),
        "facts": json.dumps(dict(facts or {})),
        "text": text and storable(text, events.MAX_TEXT_CHARACTERS),
        "last_raised_at": now(conn),
    }
    if key is not None and (flag_id := _open_flag(conn, key)):
        counted = {"count": flags.c["count"] + 1, "agent": agent, **latest}
        conn.execute(update(flags).where(flags.c.id == flag_id).values(counted))
        return flag_id
    first = {"kind": kind, "agent": agent, "key": key, "count": 1, "raised_at": now(conn)}
    raised: int = conn.execute(insert(flags).returning(flags.c.id), first | latest).scalar_one()
    about = {"flag": raised, "kind": kind, "summary": latest["summary"]}
    events.record(conn, "flag.raised", actor="platform", agent=agent, facts=about)
    return raised


def get(conn: Connection, flag_id: int) -> Flag:
    row = conn.execute(select(flags).where(flags.c.id == clamp_id(flag_id))).first()
    if row is None:
        raise NotFound(f"There is no flag {flag_id}. `lamarck flags` lists them.")
    return _flag(row)


def list_flags(
    conn: Connection,
    *,
    open_only: bool = True,
    kinds: Collection[str] | None = None,
    agent: str | None = None,
    before: int | None = None,
    limit: int = 1000,
) -> list[Flag]:
    """Newest first. For the next page, pass the last id as `before`."""
    query = select(flags).order_by(flags.c.id.desc()).limit(page_size(limit))
    if open_only:
        query = query.where(_OPEN)
    if kinds is not None:
        query = query.where(flags.c.kind.in_(list(kinds)))
    if agent is not None:
        query = query.where(flags.c.agent == agent)
    if before is not None:
        query = query.where(flags.c.id < clamp_id(before))
    return [_flag(row) for row in conn.execute(query)]


def count_open(conn: Connection) -> int:
    return conn.execute(select(func.count()).select_from(flags).where(_OPEN)).scalar_one()


def resolve(conn: Connection, flag_id: int, *, actor: events.Actor = "owner") -> None:
    flag = get(conn, flag_id)
    if flag.resolved_at is None:
        conn.execute(update(flags).where(flags.c.id == flag_id).values(resolved_at=now(conn)))
        about = {"flag": flag_id, "kind": flag.kind}
        events.record(conn, "flag.resolved", actor=actor, agent=flag.agent, facts=about)


def resolve_key(conn: Connection, key: str, *, actor: events.Actor = "platform") -> None:
    """Resolves the open flag with this key, if there is one."""
    if flag_id := _open_flag(conn, key):
        resolve(conn, flag_id, actor=actor)


def _open_flag(conn: Connection, key: str) -> int | None:
    flag_id: int | None = conn.scalar(select(flags.c.id).where(flags.c.key == key, _OPEN))
    return flag_id


def _flag(row: Row[Any]) -> Flag:
    return Flag(**row._asdict() | {"facts": json.loads(row.facts)})
