"""Every movement of money other than a model call."""

from sqlalchemy import Connection

from lamarck_ledger.db import now
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import Conflict
from lamarck_ledger.money import caps, journal
from lamarck_ledger.money.accounts import (
    ESCROW,
    OUTSIDE,
    OWNER,
    TREASURY,
    WALLET,
    available,
    wallet,
)
from lamarck_ledger.money.journal import Entry, InvalidEntry, KeyReused, Kind
from lamarck_ledger.sql import storable

MAX_MEMO_CHARACTERS = 1000

_ROUTES = {
    Kind.FUNDING: {(OWNER, TREASURY), (TREASURY, OWNER)},
    Kind.SEED: {(TREASURY, WALLET)},
    Kind.GRANT: {(TREASURY, WALLET)},
    Kind.ESCROW: {(TREASURY, ESCROW)},
    Kind.RELEASE: {(ESCROW, TREASURY)},
    Kind.BOUNTY: {(ESCROW, WALLET), (TREASURY, WALLET)},
    Kind.BIRTH: {(WALLET, WALLET)},
    Kind.GIFT: {(WALLET, WALLET)},
    Kind.RENT: {(WALLET, TREASURY)},
    Kind.LEVY: {(WALLET, TREASURY)},
    Kind.ESTATE: {(WALLET, TREASURY)},
    Kind.PAYMENT: {(OUTSIDE, WALLET), (OUTSIDE, TREASURY)},
}


class InsufficientFunds(Conflict):
    def __init__(self, account: str, available: int, needed: int) -> None:
        self.account, self.available, self.needed = account, available, needed
        super().__init__(
            f"{describe(account)} has ${to_text(available)} free, and ${to_text(needed)} is "
            f"needed. Add to it with `{how_to_fund(account)}`."
        )


def describe(account: str) -> str:
    if account.startswith(WALLET):
        return f"The wallet of {account.removeprefix(WALLET)}"
    return f"The {account}"


def how_to_fund(account: str) -> str:
    if account.startswith(WALLET):
        return f"lamarck grant {account.removeprefix(WALLET)} USD"
    return "lamarck set budget.total USD"


def transfer(
    conn: Connection,
    *,
    key: str,
    kind: Kind,
    source: str,
    target: str,
    amount: int,
    agent: str | None = None,
    lineage: str | None = None,
    memo: str = "",
) -> int:
    """Returns the entry's id, also for a repeat. The memo is sealed: no agent's text goes in it."""
    journal.check_amount(amount)
    journal.check_names(key, agent, lineage)
    if source == target or (_class_of(source), _class_of(target)) not in _ROUTES.get(kind, ()):
        raise InvalidEntry(f"A transfer of kind '{kind}' cannot go from {source} to {target}.")
    memo = storable(memo, MAX_MEMO_CHARACTERS)
    entry = Entry(0, now(conn), key, Kind(kind), source, target, amount, agent, lineage, memo)
    if earlier := journal.find(conn, key):
        if earlier[2:] != entry[2:]:
            raise KeyReused(key)
        return earlier.id
    if journal.is_held(conn, key):
        raise KeyReused(key)
    if amount and source not in (OWNER, OUTSIDE) and (free := available(conn, source)) < amount:
        raise InsufficientFunds(source, free, amount)
    if source == OUTSIDE:  # It may raise the total.
        caps.forget_colony_caps(conn)
    return journal.post(conn, entry)


def return_estate(conn: Connection, agent: str, lineage: str | None = None) -> int:
    """Moves all that is free in the wallet to the treasury, and returns how much that was.

    Call it again to collect what a hold that was still open has since left behind.
    """
    amount = max(0, available(conn, wallet(agent)))
    if amount:
        transfer(
            conn,
            key=f"estate:{agent}:{journal.chain.next_id(conn)}",
            kind=Kind.ESTATE,
            source=wallet(agent),
            target=TREASURY,
            amount=amount,
            agent=agent,
            lineage=lineage,
        )
    return amount


def _class_of(account: str) -> str:
    return WALLET if account.startswith(WALLET) else account
