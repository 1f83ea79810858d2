"""Rent, so that idling is not free, and so that bounties can go on being paid."""

import math

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.records import Agent, Status
from lamarck.jobs import board
from lamarck.jobs.records import Split
from lamarck.jobs.records import Status as JobStatus
from lamarck.scheduler.tables import bookmark, move_bookmark
from lamarck.settings.live import Revision
from lamarck_ledger.money import journal
from lamarck_ledger.money.accounts import TREASURY, Standing, available, standings, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer

_BOOKMARK = "rent"


def charge(conn: Connection, revision: Revision, rounds: float) -> None:
    """For each whole round since the last charge. An agent pays what it can, and owes nothing."""
    whole = math.floor(rounds + 1e-9)
    unpaid = whole - bookmark(conn, _BOOKMARK)
    if unpaid <= 0:
        return
    wallets = standings(conn)
    for agent in records.listing(conn, Status.ALIVE):
        free = wallets.get(wallet(agent.name), Standing()).available
        _pay(conn, agent, min(free, unpaid * revision.economy.rent), f"round {whole}")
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
    wallets = standings(conn)
    profits = {
        agent: _profit(wallets.get(wallet(agent.name), Standing()), revision)
        for agent in records.listing(conn, Status.ALIVE)
    }
    whole = sum(profits.values())
    wanted = min(whole, 2 * _low_water(revision) - available(conn, TREASURY))
    if wanted > 0:
        for agent, profit in profits.items():
            _pay(conn, agent, profit * wanted // whole, "levy on profits")


def _low_water(revision: Revision) -> int:
    settings = revision.settings
    in_flight = settings.scheduler.concurrency * revision.economy.bounty
    return max(settings.budget.total // 20, in_flight)


def _profit(money: Standing, revision: Revision) -> int:
    """It always keeps enough for a child."""
    gained = money.earned - money.spent - money.spent_notional - money.rent
    return max(0, min(gained, money.available - 2 * revision.economy.seed))


def _pay(conn: Connection, agent: Agent, amount: int, memo: str) -> None:
    if amount > 0:
        transfer(
            conn,
            key=f"rent:{journal.chain.next_id(conn)}",
            kind=Kind.RENT,
            source=wallet(agent.name),
            target=TREASURY,
            amount=amount,
            agent=agent.name,
            lineage=agent.lineage,
            memo=memo,
        )
