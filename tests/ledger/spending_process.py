"""A process that spends from one wallet until it is refused, printing what it was promised."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.keys import Keys
from lamarck_ledger.money.caps import OverBudget
from lamarck_ledger.money.holds import settle
from tests.ledger.calls import take


def finish(conn, held):
    settle(conn, held, 7)
    events.record(conn, "served", actor="platform")


async def spend_it_all(db):
    while True:
        try:
            held = await db.write(take, 10)
        except OverBudget as refusal:
            if refusal.would_fit_later:
                continue
            return
        os.write(1, f"held {held.key}\n".encode())
        await db.write(finish, held)
        os.write(1, f"settled {held.key}\n".encode())


async def main(url, keys, mode=""):
    if mode == "die-before-the-head":
        Keys.advance_head = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    db = Database(url, Path(keys))
    os.write(1, b"ready\n")
    sys.stdin.readline()
    await asyncio.gather(*[spend_it_all(db) for _ in range(8)])
    db.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
