"""Running totals of model calls, so that no cap or report has to add up the journal.

A meter's key is its scope, a colon and its name: `agent:ada`, `day:2027-01-03`, `total:`.
"""

import time
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement

from lamarck_ledger.money.accounts import NOTIONAL, PAYER
from lamarck_ledger.money.journal import Entry
from lamarck_ledger.money.tables import meters

TOTAL = "total:"
PERMIT = "permit:"


class Periods(NamedTuple):
    hour: str
    day: str
    month: str


def periods(at: float) -> Periods:
    return _periods(int(at // 3600))


@lru_cache(maxsize=64)
def _periods(hours: int) -> Periods:
    hour = time.strftime("%Y-%m-%dT%H", time.gmtime(hours * 3600))
    return Periods(hour, hour[:10], hour[:7])


def gating(
    at: float, payer: str, agent: str | None, lineage: str | None, permits: str
) -> tuple[str, ...]:
    """The meters that may refuse a call: the payer's, then the widest first."""
    _, day, month = periods(at)
    return (
        PAYER + payer,
        TOTAL,
        "month:" + month,
        "day:" + day,
        "lineage:" + (lineage or ""),
        "agent:" + (agent or ""),
        *[PERMIT + permit for permit in permits.split()],
    )


def reporting(entry: Entry) -> tuple[str, str]:
    """The meters that only reports read."""
    hour, day, _ = periods(entry.at)
    return "hour:" + hour, f"model:{day}:{entry.model}"


def daily_key(entry: Entry) -> tuple[str, str, str, str]:
    return entry.lineage or "", entry.agent or "", periods(entry.at).day, entry.model or ""


def spending(entry: Entry) -> tuple[int, ...]:
    """What a model call adds to each of the columns in SPENDING."""
    money = (0, entry.amount) if entry.target == NOTIONAL else (entry.amount, 0)
    tokens = entry[-4:]
    return (*money, int(entry.amount > 0 or any(tokens)), *tokens)


def in_scope(scope: str) -> ColumnElement[bool]:
    # A semicolon is the character after a colon.
    return (meters.c.key >= f"{scope}:") & (meters.c.key < f"{scope};")
