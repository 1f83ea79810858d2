"""Rent and levies: one payment to the treasury from each of many wallets."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from lamarck_ledger.db import now
from lamarck_ledger.money import journal
from lamarck_ledger.money.accounts import TREASURY, standings, wallet
from lamarck_ledger.money.journal import Entry, Kind


class Due(NamedTuple):
    agent: str
    lineage: str
    amount: int


def collect(conn: Connection, kind: Literal[Kind.RENT, Kind.LEVY], dues: Iterable[Due]) -> None:
    """Each pays as much as it has free, and owes nothing. The wallets are read once for all."""
    at, free = now(conn), {name: money.available for name, money in standings(conn).items()}
    first_id, paid = journal.chain.next_id(conn), list[Entry]()
    for agent, lineage, owed in dues:
        source = wallet(agent)
        if (amount := min(owed, free.get(source, 0))) > 0:
            journal.check_amount(amount)
            free[source] -= amount
            key = f"{kind}:{first_id + len(paid)}"
            paid.append(Entry(0, at, key, kind, source, TREASURY, amount, agent, lineage))
    journal.post_all(conn, paid)
