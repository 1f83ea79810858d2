"""Who can have money, and how much each has."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from lamarck_ledger.money.tables import accounts, meters
from lamarck_ledger.session import session_of
from lamarck_ledger.sql import Prepared

TREASURY = "treasury"
ESCROW = "escrow"
# Money enters from these two, so their balances are negative.
OWNER = "owner"
OUTSIDE = "outside"
# Model calls are paid to these two. Only the first is real money.
PROVIDER = "provider"
NOTIONAL = "notional"

WALLET = "wallet:"
# The meter of an account's own model calls is named by this prefix and the account.
PAYER = "payer:"


def wallet(agent: str) -> str:
    return WALLET + agent


@dataclass(frozen=True, slots=True)
class Standing:
    balance: int = 0
    held: int = 0
    spent: int = 0
    """Model calls in real money. Births and rent are not spending."""
    spent_notional: int = 0
    """Model calls at a local model's notional price; not part of `spent`."""
    earned: int = 0
    """Bounties and payments. Seeds, grants and gifts are not earnings."""
    rent: int = 0

    @property
    def available(self) -> int:
        return self.balance - self.held


_STANDINGS = select(
    accounts.c.name,
    accounts.c.balance,
    meters.c.held,
    meters.c.spent,
    meters.c.spent_notional,
    accounts.c.earned,
    accounts.c.rent,
).outerjoin(meters, meters.c.key == PAYER + accounts.c.name)
_ALL = Prepared(_STANDINGS)
_ONE = Prepared(_STANDINGS.where(accounts.c.name == bindparam("account")))


def standing(conn: Connection, account: str) -> Standing:
    session_of(conn).flush()
    row = _ONE.first(conn, {"account": account})
    return Standing(*[figure or 0 for figure in row[1:]]) if row else Standing()


def standings(conn: Connection) -> dict[str, Standing]:
    """By account, such as `wallet(agent)`. An account that never had an entry is left out."""
    session_of(conn).flush()
    return {
        name: Standing(balance, held or 0, spent or 0, notional or 0, earned, rent)
        for name, balance, held, spent, notional, earned, rent in _ALL.all(conn)
    }


def available(conn: Connection, account: str) -> int:
    """The balance less open holds. Negative only after a provider billed above a hold."""
    return standing(conn, account).available
