"""Short ways to make model calls in the ledger's tests."""

import asyncio
import threading
import uuid

from lamarck_ledger.money.accounts import wallet
from lamarck_ledger.money.holds import Spender, Usage, hold, settle

DOLLAR = 10**9
NOON = 1_798_977_600.0  # 2027-01-03 12:00 UTC
DAY = 86_400


def spender(agent="ada", lineage="ada", run="run", limits=()):
    return Spender(wallet(agent), agent, lineage, run, limits)


def take(conn, amount, who=None, **changes):
    terms = {"key": uuid.uuid4().hex, "model": "default", "notional": False, "lease_seconds": 60}
    return hold(conn, spender=who or spender(), amount=amount, **terms | changes)


def spend(conn, amount, who=None, **changes):
    return settle(conn, take(conn, amount, who, **changes), amount, Usage(100, 10, 40, 5))


async def behind_a_busy_writer(db, *writes):
    """Queues the writes while the writer is occupied, so that they share one commit."""
    entered, leave = threading.Event(), threading.Event()
    blocker = asyncio.create_task(db.write(lambda conn: (entered.set(), leave.wait(60))))
    await asyncio.to_thread(entered.wait, 60)
    tasks = [asyncio.create_task(db.write(*write)) for write in writes]
    await asyncio.sleep(0)
    return tasks, leave, blocker
