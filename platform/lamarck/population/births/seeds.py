"""What a newborn starts with when nobody names an amount."""

from sqlalchemy import Connection, select

from lamarck.population.births.tables import births
from lamarck.settings.live import Revision
from lamarck_ledger.money.accounts import TREASURY, WALLET, available, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.tables import entries
from lamarck_ledger.sql import total


def least_seed(revision: Revision) -> int:
    """Only the owner may make an agent with less, as it could barely work."""
    return revision.economy.seed // 4


def child_seed(conn: Connection, parent: str, revision: Revision) -> int:
    """The parent keeps at least as much as it gives."""
    return max(0, min(revision.economy.seed, available(conn, wallet(parent)) // 2))


def founder_seed(conn: Connection, revision: Revision, founders_left: int) -> int:
    """Default seeds share a quarter of the treasury, and always leave a share for one more."""
    room = min(revision.settings.budget.total // 4 - _taken(conn), available(conn, TREASURY))
    return max(0, min(revision.economy.seed, room // (founders_left + 1)))


def _taken(conn: Connection) -> int:
    """Default seeds, less as much of each as came back to the treasury at its founder's death."""
    estate = select(total(entries.c.amount)).where(
        entries.c.source == WALLET + births.c.agent,
        entries.c.kind == Kind.ESTATE,
        entries.c.model.is_(None),
    )
    query = select(births.c.default_seed, estate.scalar_subquery()).where(births.c.default_seed > 0)
    return sum(max(0, seed - returned) for seed, returned in conn.execute(query))
