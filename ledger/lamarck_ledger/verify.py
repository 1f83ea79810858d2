"""Replays all of history, and compares it with the seals, the heads and every running total."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

from sqlalchemy import Connection, select

from lamarck_ledger import events
from lamarck_ledger.errors import StorageError
from lamarck_ledger.money import holds, journal, metering, meters, tables
from lamarck_ledger.money.journal import Entry, Kind

MAX_PROBLEMS = 100

# What a row that was edited into nonsense, such as text for an amount, raises in a replay.
_NONSENSE = (TypeError, ValueError, AttributeError, KeyError, OverflowError, OSError)


@dataclass(frozen=True, slots=True)
class Verification:
    ok: bool
    entries: int
    events: int
    problems: list[str]


class _Totals(dict[Any, tuple[int, ...]]):
    def add(self, key: Hashable, figures: tuple[int, ...]) -> None:
        known = self.get(key)
        self[key] = figures if known is None else tuple(map(add, known, figures))


class _Replay:
    def __init__(self) -> None:
        self.accounts = _Totals()
        self.daily = _Totals()
        # Calls that hit the same meters are summed first, as an episode's calls mostly do.
        self._calls = _Totals()

    def apply(self, entry: Entry) -> None:
        rent = entry.amount if entry.kind is Kind.RENT else 0
        earned = entry.amount if entry.kind in journal.EARNINGS else 0
        self.accounts.add(entry.source, (-entry.amount, 0, rent))
        self.accounts.add(entry.target, (entry.amount, earned, 0))
        if entry.kind is Kind.MODEL:
            keys = meters.gating(entry.at, entry.source, entry.agent, entry.lineage, entry.permits)
            spending = meters.spending(entry)
            self._calls.add((*keys, *meters.reporting(entry)), spending)
            self.daily.add(meters.daily_key(entry), spending)

    def meters(self) -> _Totals:
        totals = _Totals()
        for keys, spending in self._calls.items():
            for key in keys:
                totals.add(key, spending)
        return totals


def verify(conn: Connection) -> Verification:
    """Safe beside writers. It reads every row, so give it `db.read`, never `db.write`."""
    problems: list[str] = []
    replay = _Replay()
    entry_count = event_count = 0
    try:
        for row in journal.chain.audit(conn, problems):
            entry_count += 1
            try:
                replay.apply(journal.read_entry(row))
            except _NONSENSE:
                problems.append(f"{journal.chain.name}: row {row[0]} makes no sense")
        for _ in events.chain.audit(conn, problems):
            event_count += 1
    except StorageError as error:
        problems.append(str(error))
    else:
        problems += _compare_totals(conn, replay)
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"and {len(problems) - MAX_PROBLEMS:,} more"]
    return Verification(not problems, entry_count, event_count, problems)


def _compare_totals(conn: Connection, replay: _Replay) -> list[str]:
    metering.flush(conn)
    meter = tables.meters.c
    held: Counter[Hashable] = Counter()
    try:
        for hold in holds.open_holds(conn):
            held.update(dict.fromkeys(hold.meter_keys(), hold.amount))
    except _NONSENSE:
        return [f"{tables.holds.name}: a row makes no sense"]
    spending = select(meter.key, *[meter[name] for name in tables.SPENDING])
    daily = ((row[:4], *row[4:]) for row in conn.execute(select(tables.daily_spending)))
    on_hold = _Totals({key: (amount,) for key, amount in held.items()})
    return [
        *_differences("account", replay.accounts, conn.execute(select(tables.accounts))),
        *_differences("meter", replay.meters(), conn.execute(spending)),
        *_differences("amount held on", on_hold, conn.execute(select(meter.key, meter.held))),
        *_differences("daily spending", replay.daily, daily),
    ]


def _differences(what: str, replayed: _Totals, stored: Iterable[Sequence[Hashable]]) -> list[str]:
    """Empties `replayed`. A row of zeros and no row mean the same."""
    problems = []
    for key, *figures in stored:
        expected = list(replayed.pop(key, [0] * len(figures)))
        if figures != expected:
            problems.append(f"{what} {key} is stored as {figures}, but history gives {expected}")
    return problems + [f"{what} {key} is missing" for key, rest in replayed.items() if any(rest)]
