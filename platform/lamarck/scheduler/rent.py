"""Rent, so that idling is not free, and so that bounties can go on being paid."""

import math

from sqlalchemy import Connection, select

from lamarck.agents import records
from lamarck.agents.records import Status
from lamarck.jobs import board
from lamarck.jobs.records import Split
from lamarck.jobs.records import Status as JobStatus
from lamarck.scheduler.tables import bookmark, move_bookmark
from lamarck.settings.live import Revision
from lamarck_ledger.money import dues
from lamarck_ledger.money.accounts import TREASURY, Standing, available, standings, wallet
from lamarck_ledger.money.dues import Due
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.tables import entries
from lamarck_ledger.sql import total

_BOOKMARK = "rent"


def charge(conn: Connection, revision: Revision, rounds: float) -> None:
    """For each whole round since the last charge. An agent pays what it can, and owes nothing."""
    whole = math.floor(rounds + 1e-9)
    unpaid = whole - bookmark(conn, _BOOKMARK)
    if unpaid <= 0:
        return
    owed, tenants = unpaid * revision.economy.rent, records.listing(conn, Status.ALIVE)
    dues.collect(conn, Kind.RENT, (Due(agent.name, agent.lineage, owed) for agent in tenants))
    move_bookmark(conn, _BOOKMARK, whole)


def treasury_is_low(conn: Connection, revision: Revision) -> bool:
    return available(conn, TREASURY) < _low_water(revision) and bool(
        board.counts(conn).get((Split.WORK, JobStatus.OPEN))
    )


def levy(conn: Connection, revision: Revision) -> None:
    """Refills a low treasury from agents' profits, in proportion. Seeds and grants are untouched.

    Good agents earn more than they spend. Without this they would soon hold all of the money, and
    the colony would stand still with most of its budget unspent.
    """
    seed = revision.economy.seed
    # Each keeps enough for a child, unless the budget is so near its end that work would stop.
    _collect(conn, 2 * _low_water(revision), kept=2 * seed)
    if available(conn, TREASURY) < _bounties_at_once(revision):
        _collect(conn, 2 * _bounties_at_once(revision), kept=seed // 2)


def _low_water(revision: Revision) -> int:
    return max(revision.settings.budget.total // 20, _bounties_at_once(revision))


def _bounties_at_once(revision: Revision) -> int:
    return revision.settings.scheduler.concurrency * revision.economy.bounty


def _collect(conn: Connection, level: int, kept: int) -> None:
    levied = select(entries.c.agent, total(entries.c.amount)).group_by(entries.c.agent)
    earlier = dict(conn.execute(levied.filter_by(kind=Kind.LEVY, model=None)).all())
    wallets, profits = standings(conn), {}
    for agent in records.listing(conn, Status.ALIVE):
        money = wallets.get(wallet(agent.name), Standing())
        paid = money.spent + money.spent_notional + money.rent + earlier.get(agent.name, 0)
        profits[agent] = max(0, min(money.earned - paid, money.available - kept))
    whole = sum(profits.values())
    wanted = min(whole, level - available(conn, TREASURY))
    if wanted > 0:
        shares = (Due(a.name, a.lineage, profit * wanted // whole) for a, profit in profits.items())
        dues.collect(conn, Kind.LEVY, shares)
