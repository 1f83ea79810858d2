"""Whether there is money for another episode.

Nobody knows what an agent's next call will cost. So once a first call has been refused with some
amount left, that amount counts as nothing, and no more episodes are wasted on finding it out.
"""

from sqlalchemy import Connection

from lamarck.agents.records import Agent
from lamarck.scheduler import halts
from lamarck.scheduler.halts import Halt
from lamarck.scheduler.tables import bookmark, move_bookmark
from lamarck_ledger.budget import caps_on
from lamarck_ledger.money.accounts import standing, wallet
from lamarck_ledger.money.caps import Cap, Scope

COLONY_WIDE = (Scope.TOTAL, Scope.MONTH, Scope.DAY)


def unspent(cap: Cap) -> int:
    """Holds are left out: most of each comes back within seconds."""
    return cap.amount - cap.spent


def colony_halt(conn: Connection) -> Halt | None:
    for cap in caps_on(conn):
        if unspent(cap) <= bookmark(conn, f"short:{cap.scope}"):
            return halts.at_cap(cap)
    return None


def note_shortage(conn: Connection, cap: Cap) -> None:
    move_bookmark(conn, f"short:{cap.scope}", max(0, unspent(cap)))


def own_halt(conn: Connection, agent: Agent, short_at: int) -> Halt | None:
    """For the caps on this agent and on its lineage."""
    for cap in caps_on(conn, agent.name, agent.lineage):
        if cap.scope not in COLONY_WIDE and unspent(cap) <= short_at:
            return halts.at_cap(cap)
    return None


def tightest(conn: Connection, agent: Agent) -> Cap:
    purse = Cap(Scope.WALLET, agent.name, standing(conn, wallet(agent.name)).balance, 0, 0)
    return min([*caps_on(conn, agent.name, agent.lineage), purse], key=unspent)
