"""Reads and moves the meters.

The calls in one commit mostly touch the same few meters. So each is read once, kept current in
memory while the write lock is held, and written once, just before the commit.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched
from typing import Any

from sqlalchemy import Connection, bindparam, select

from lamarck_ledger.money import meters, tables
from lamarck_ledger.money.journal import Entry
from lamarck_ledger.session import session_of
from lamarck_ledger.sql import Prepared, upsert

type Figures = tuple[int, ...]

_SLOTS = [f"key{number}" for number in range(16)]
_FIGURES = ("held", *tables.SPENDING)
_NO_SPENDING = (0,) * len(tables.SPENDING)


@dataclass(slots=True)
class Reading:
    own_cap: int | None = None
    held: int = 0
    spent: int = 0
    """Real and notional together."""


def flush(conn: Connection) -> None:
    """Call before querying the meters or the daily spending, in case this is inside a write."""
    session_of(conn).flush()


def read(conn: Connection, keys: Sequence[str]) -> list[Reading]:
    session = session_of(conn)
    known: dict[str, Reading] | None = session.memo.get("meters")
    if known is None:
        session.flush()
        known = {}
        if session.writing:
            session.memo["meters"] = known
    # Each deferred change to a gating meter has gone through `known`, so the rest are current.
    for unread in batched([key for key in keys if key not in known], len(_SLOTS)):
        rows = _select(len(unread)).all(conn, dict(zip(_SLOTS, unread, strict=False)))
        stored = {row[0]: row[1:] for row in rows}
        known.update({key: Reading(*stored.get(key, ())) for key in unread})
    return [known[key] for key in keys]


def reserve(conn: Connection, keys: tuple[str, ...], amount: int) -> None:
    for reading in read(conn, keys):
        reading.held += amount
    session_of(conn).defer(_store_meters, (keys, (amount, *_NO_SPENDING)))


def charge(conn: Connection, keys: tuple[str, ...], entry: Entry) -> list[Reading]:
    """Takes the entry's hold off the gating meters named, and counts the call everywhere."""
    readings = read(conn, keys)
    for reading in readings:
        reading.held -= entry.held
        reading.spent += entry.amount
    session, spending = session_of(conn), meters.spending(entry)
    session.defer(_store_meters, (keys, (-entry.held, *spending)))
    if any(spending):
        session.defer(_store_meters, (meters.reporting(entry), (0, *spending)))
        session.defer(_store_daily, (meters.daily_key(entry), spending))
    return readings


def set_own_cap(conn: Connection, key: str, amount: int | None) -> None:
    row = upsert(conn.dialect.name, tables.meters).values(key=key, cap=amount)
    conn.execute(row.on_conflict_do_update(index_elements=["key"], set_={"cap": amount}))
    read(conn, [key])[0].own_cap = amount


def _summed[Key: Hashable](changes: Iterable[tuple[Key, Figures]]) -> list[tuple[Key, Figures]]:
    groups: dict[Key, list[Figures]] = {}
    for key, figures in changes:
        groups.setdefault(key, []).append(figures)
    return [
        (key, group[0] if len(group) == 1 else tuple(map(sum, zip(*group, strict=True))))
        for key, group in groups.items()
    ]


def _store_meters(conn: Connection, changes: list[tuple[tuple[str, ...], Figures]]) -> None:
    by_meter = _summed((key, figures) for keys, figures in _summed(changes) for key in keys)
    # Meters that move by the same figures share a statement.
    alike: dict[Figures, list[str]] = {}
    for key, figures in by_meter:
        alike.setdefault(figures, []).append(key)
    for figures, keys in alike.items():
        columns = _FIGURES if any(figures[1:]) else _FIGURES[:1]
        values: dict[str, object] = dict(zip(columns, figures, strict=False))
        for some in batched(keys, len(_SLOTS)):
            values.update(zip(_SLOTS, some, strict=False))
            _add(columns, len(some)).run(conn, values)


def _store_daily(conn: Connection, changes: list[tuple[tuple[str, ...], Figures]]) -> None:
    for key, figures in _summed(changes):
        row = zip((*tables.DAILY_KEY, *tables.SPENDING), (*key, *figures), strict=True)
        _ADD_DAILY.run(conn, dict(row))


@cache
def _select(count: int) -> Prepared:
    meter = tables.meters.c
    query = select(meter.key, meter.cap, meter.held, meter.spent + meter.spent_notional)
    return Prepared(query.where(meter.key.in_([bindparam(slot) for slot in _SLOTS[:count]])))


@cache
def _add(columns: tuple[str, ...], count: int) -> Prepared:
    def build(dialect: str) -> Any:
        shared: dict[str, Any] = {name: bindparam(name) for name in columns}
        rows = [{"key": bindparam(slot), **shared} for slot in _SLOTS[:count]]
        new = upsert(dialect, tables.meters).values(rows)
        added = {name: tables.meters.c[name] + new.excluded[name] for name in columns}
        return new.on_conflict_do_update(index_elements=["key"], set_=added)

    return Prepared(build)


def _add_daily(dialect: str) -> Any:
    new = upsert(dialect, tables.daily_spending)
    added = {name: tables.daily_spending.c[name] + new.excluded[name] for name in tables.SPENDING}
    return new.on_conflict_do_update(index_elements=tables.DAILY_KEY, set_=added)


_ADD_DAILY = Prepared(_add_daily)
