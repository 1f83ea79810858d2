"""Running totals of model calls, so that no cap or report has to add up the journal.

A meter's key is its scope, a colon and its name: `agent:ada`, `day:2027-01-03`, `total:`.
"""

import time
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from lamarck_ledger.money.accounts import NOTIONAL, PAYER
from lamarck_ledger.money.journal import Entry
from lamarck_ledger.money.tables import SPENDING, daily_spending, meters
from lamarck_ledger.sql import Prepared, upsert

TOTAL = "total:"

_SLOTS = [f"key{number}" for number in range(64)]
MAX_PERMITS = len(_SLOTS) - 8


class Periods(NamedTuple):
    hour: str
    day: str
    month: str


# A meter's own cap, what is held on it, and what is spent, real and notional together.
type Reading = tuple[int | None, int, int]


def periods(at: float) -> Periods:
    return _periods(int(at // 3600))


@lru_cache(maxsize=64)
def _periods(hours: int) -> Periods:
    hour = time.strftime("%Y-%m-%dT%H", time.gmtime(hours * 3600))
    return Periods(hour, hour[:10], hour[:7])


def gating(
    at: float, payer: str, agent: str | None, lineage: str | None, permits: str
) -> list[str]:
    """The meters that may refuse a call: the payer's, then the widest first."""
    _, day, month = periods(at)
    return [
        PAYER + payer,
        TOTAL,
        "month:" + month,
        "day:" + day,
        "lineage:" + (lineage or ""),
        "agent:" + (agent or ""),
        *["permit:" + permit for permit in permits.split()],
    ]


def reporting(entry: Entry) -> list[str]:
    """The meters that only reports read."""
    hour, day, _ = periods(entry.at)
    return ["hour:" + hour, f"model:{day}:{entry.model}"]


def daily_key(entry: Entry) -> tuple[str, str, str, str]:
    return entry.agent or "", periods(entry.at).day, entry.model or "", entry.lineage or ""


def spending(entry: Entry) -> tuple[int, ...]:
    """What a model call adds to each of the columns in SPENDING."""
    money = (0, entry.amount) if entry.target == NOTIONAL else (entry.amount, 0)
    tokens = entry[-4:]
    return (*money, int(entry.amount > 0 or any(tokens)), *tokens)


def in_scope(scope: str) -> ColumnElement[bool]:
    # A semicolon is the character after a colon.
    return (meters.c.key >= f"{scope}:") & (meters.c.key < f"{scope};")


def read(conn: Connection, keys: Sequence[str]) -> dict[str, Reading]:
    """A meter that has never been used is left out."""
    rows = _read(len(keys)).all(conn, dict(zip(_SLOTS, keys, strict=False)))
    return {row[0]: row[1:] for row in rows}


def reserve(conn: Connection, keys: Sequence[str], amount: int) -> None:
    _add(("held",), len(keys)).run(conn, dict(zip(_SLOTS, keys, strict=False), held=amount))


def charge(conn: Connection, keys: Sequence[str], entry: Entry) -> None:
    """Takes the entry's hold off the gating meters named, and counts the call everywhere."""
    values: dict[str, Any] = dict(zip(SPENDING, spending(entry), strict=True))
    values.update(zip(_SLOTS, keys, strict=False), freed=entry.held)
    _charge(len(keys)).run(conn, values)
    if values["calls"]:
        values.update(zip(_SLOTS, reporting(entry), strict=False))
        _add(SPENDING, 2).run(conn, values)
        values.update(zip(_DAILY_KEY, daily_key(entry), strict=True))
        _ADD_DAILY.run(conn, values)


def _among(count: int) -> ColumnElement[bool]:
    return meters.c.key.in_([bindparam(slot) for slot in _SLOTS[:count]])


@cache
def _read(count: int) -> Prepared:
    spent = meters.c.spent + meters.c.spent_notional
    return Prepared(select(meters.c.key, meters.c.cap, meters.c.held, spent).where(_among(count)))


@cache
def _charge(count: int) -> Prepared:
    added: dict[str, Any] = {name: meters.c[name] + bindparam(name) for name in SPENDING}
    added["held"] = meters.c.held - bindparam("freed")
    return Prepared(update(meters).where(_among(count)).values(added))


@cache
def _add(columns: tuple[str, ...], count: int) -> Prepared:
    def build(dialect: str) -> Any:
        shared: dict[str, Any] = {name: bindparam(name) for name in columns}
        rows = [{"key": bindparam(slot), **shared} for slot in _SLOTS[:count]]
        new = upsert(dialect, meters).values(rows)
        added = {name: meters.c[name] + new.excluded[name] for name in columns}
        return new.on_conflict_do_update(index_elements=["key"], set_=added)

    return Prepared(build)


def _add_daily(dialect: str) -> Any:
    new = upsert(dialect, daily_spending)
    added = {name: daily_spending.c[name] + new.excluded[name] for name in SPENDING}
    return new.on_conflict_do_update(index_elements=_DAILY_KEY, set_=added)


_DAILY_KEY = ("agent", "day", "model", "lineage")
_ADD_DAILY = Prepared(_add_daily)
