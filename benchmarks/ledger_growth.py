"""What a hold and its settlement cost as the ledger grows, and how long reports take at the end.

    python benchmarks/ledger_growth.py [--entries 1000000] [--agents 10000] [--url URL]

Every entry is written by the ledger's own functions, durably, over thirty simulated days.
"""

import argparse
import asyncio
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from lamarck_ledger.budget import BudgetSettings, apply_budget, cap_report
from lamarck_ledger.db import Database
from lamarck_ledger.money.accounts import TREASURY, standings, wallet
from lamarck_ledger.money.holds import Hold, Spender, Usage, hold, settle
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.pages import entries
from lamarck_ledger.money.statements import burn, statement
from lamarck_ledger.money.transfers import transfer
from lamarck_ledger.verify import verify

DOLLAR = 10**9
DAY = 86_400
CALLS_PER_EPISODE = 5
CONCURRENCY = 64
USAGE = Usage(1200, 150, 1000)
CAPS = {"per_month": 10**6, "per_day": 10**6, "per_lineage": 10**6, "per_agent": 10**6}


class Colony:
    def __init__(self, url: str, keys: Path, agents: int, final_size: int) -> None:
        self.size, self.agents = 0, agents
        self._random, self._numbers = random.Random(0), itertools.count()
        start = time.time() - 30 * DAY
        self.db = Database(url, keys, lambda: start + 30 * DAY * self.size / final_size)
        self.db.create_all()
        self.db.write_sync(self._found)

    def _found(self, conn: Connection) -> None:
        apply_budget(conn, BudgetSettings.model_validate({"total": 10**7, **CAPS}))
        for name in (f"agent{number}" for number in range(self.agents)):
            route = {"source": TREASURY, "target": wallet(name)}
            transfer(conn, key=name, kind=Kind.SEED, amount=100 * DOLLAR, agent=name, **route)
        self.size = self.agents + 1

    def episode(self) -> Spender:
        number, run = self._random.randrange(self.agents), f"run{next(self._numbers):09d}"
        name, permit = f"agent{number}", self._random.randbytes(8).hex()
        return Spender(wallet(name), name, f"agent{number // 50}", run, ((permit, DOLLAR),))

    def hold(self, conn: Connection, spender: Spender) -> Hold:
        self.size += 1
        return hold(
            conn,
            key=f"call:{self.size:012d}",
            spender=spender,
            model="small" if self.size % 4 else "large",
            notional=False,
            amount=5000,
            lease_seconds=600,
        )

    def grow(self, conn: Connection, calls: int) -> None:
        for number in range(calls):
            if number % CALLS_PER_EPISODE == 0:
                spender = self.episode()
            settle(conn, self.hold(conn, spender), 1000, USAGE)

    async def call(self, count: int, shared: Spender | None = None) -> list[float]:
        """Makes calls as the gateway does, and returns the seconds that each took."""
        seconds = []
        for number in range(count):
            if number % CALLS_PER_EPISODE == 0:
                spender = shared or self.episode()
            started = time.perf_counter()
            await self.db.write(settle, await self.db.write(self.hold, spender), 1000, USAGE)
            seconds.append(time.perf_counter() - started)
        return seconds


async def measure_calls(colony: Colony, calls: int) -> None:
    size, each = colony.size, max(1, calls // CONCURRENCY)
    alone = statistics.median(await colony.call(max(1, calls // 10)))
    row = f"| {size:,} |"
    for shared in (colony.episode(), None):
        started = time.process_time()
        await asyncio.gather(*[colony.call(each, shared) for _ in range(CONCURRENCY)])
        row += f" {(time.process_time() - started) / (each * CONCURRENCY) * 1000:.3f} |"
    print(f"{row} {alone * 1000:.3f} |", flush=True)


def measure_reports(db: Database) -> None:
    reports: dict[str, Callable[[Connection], object]] = {
        "standings": standings,
        "cap report": cap_report,
        "burn, 30 days by the hour": partial(burn, hours=720),
        "entries, newest page": entries,
        "entries of one agent": partial(entries, agent="agent1"),
        "entries of one lineage": partial(entries, lineage="agent0"),
        "entries of a rare kind": partial(entries, kind=Kind.FUNDING),
        "statement of one agent by day": partial(statement, by="day", agent="agent1"),
        "statement of one lineage by agent": partial(statement, by="agent", lineage="agent0"),
        "statement of one model by agent": partial(statement, by="agent", model="small"),
    }
    for by in ("agent", "lineage", "model", "day"):
        reports[f"statement by {by}"] = partial(statement, by=by)
        for days in (7, 28):
            since = datetime.fromtimestamp(db.clock() - (days - 1) * DAY, UTC).date()
            reports[f"statement by {by}, last {days} days"] = partial(statement, by=by, since=since)
    print("\n| Report | Median ms |\n|---|---|")
    for name, report in reports.items():
        print(f"| {name} | {statistics.median(timed(db, report) for _ in range(5)) * 1000:.1f} |")


def timed(db: Database, report: Callable[[Connection], object]) -> float:
    started = time.perf_counter()
    db.read_sync(report)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=6400, help="measured at each size")
    parser.add_argument("--url", help="an empty database; by default a temporary SQLite file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = options.url or f"sqlite:///{folder}/ledger.db"
        colony = Colony(url, Path(folder), options.agents, options.entries)
        print(f"Milliseconds for a hold and its settlement. CPU is with {CONCURRENCY} at once.\n")
        print("| Entries | CPU, one agent | CPU, many agents | Median wait, alone |")
        print("|---|---|---|---|")
        for size in (0, options.entries // 10, options.entries):
            while colony.size < size:
                colony.db.write_sync(colony.grow, min(5000, size - colony.size))
            asyncio.run(measure_calls(colony, options.calls))
        measure_reports(colony.db)
        started = time.perf_counter()
        result = colony.db.read_sync(verify)
        print(f"\nVerified {result.entries:,} entries in {time.perf_counter() - started:.1f} s.")
        colony.db.close()
    if not result.ok:
        raise SystemExit("\n".join(result.problems))


if __name__ == "__main__":
    main()
