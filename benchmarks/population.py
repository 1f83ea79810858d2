"""How the family tree, a cull's preview and the scheduler grow with the number of living agents.

    python benchmarks/population.py [--agents 1000 10000]

The agents are rows written by the platform's own storage functions. No sandbox runs.
"""

import argparse
import contextlib
import io
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from sqlalchemy import Connection

import lamarck.app.colony  # noqa: F401  (It declares every table.)
from lamarck.agents import records
from lamarck.cli.agents import present_tree
from lamarck.jobs import board
from lamarck.jobs.records import NewJob, Split
from lamarck.owner.agents import report_on_all
from lamarck.owner.culls import preview_of
from lamarck.population import clock
from lamarck.population.culls import fitness
from lamarck.scheduler import agenda, breeding, rent
from lamarck.scheduler.admission import Dealing, admit
from lamarck.scheduler.tables import track_records
from lamarck.scheduler.wakes import DEFAULT, Schedule
from lamarck.settings.live import Revision
from lamarck_ledger.budget import apply_budget
from lamarck_ledger.db import Database
from lamarck_ledger.money.accounts import TREASURY, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer

REPEATS = 5
RULES = Revision.of(
    """
    budget: {total: 1000000}
    models: {default: {api: openai, base_url: "http://127.0.0.1:1/v1", name: none,
                       price: {input: 1, output: 2}}}
    population: {max_alive: 1000000, seed: 1}
    """,
    "Be good.",
)


def populate(conn: Connection, count: int) -> None:
    random, born = Random(0), list[records.Agent]()
    apply_budget(conn, RULES.settings.budget)
    board.add(
        conn, [NewJob(f"{n}+1", str(n + 1), split=Split.WORK) for n in range(100)], bounty=None
    )
    for number in range(count):
        parent = random.choice(born) if number >= 20 else None
        agent = records.create(conn, f"agent-{number}", parent=parent, origin="no mutation")
        born.append(agent)
        fitness.begin(conn, agent.name)
        agenda.plan(conn, agent, Schedule(DEFAULT))
        passed = random.randrange(11)
        conn.execute(track_records.insert().values(agent=agent.name, passed=passed, tried=10))
        for kind, amount in ((Kind.SEED, 10**9), (Kind.BOUNTY, passed * 10**7)):
            who = {"target": wallet(agent.name), "agent": agent.name, "lineage": agent.lineage}
            transfer(conn, key=f"{kind}:{number}", kind=kind, source=TREASURY, amount=amount, **who)
    conn.execute(records.agents.update().values(episodes=10))
    clock.skip(conn, 10)


def draw_tree(db: Database) -> None:
    agents = [agent.model_dump(mode="json") for agent in db.read_sync(report_on_all)]
    with contextlib.redirect_stdout(io.StringIO()):
        present_tree(agents)


def strike_off_wakes(conn: Connection) -> None:
    for name in agenda.due(conn):
        agenda.take(conn, name, 0)


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as root:
        db = Database(f"sqlite:///{root}/colony.db", Path(root, "keys"))
        db.create_all()
        db.write_sync(populate, count)
        random, rounds = Random(0), iter(range(1, REPEATS + 1))

        def turns(dealing: Dealing) -> float:
            admitted = db.read_sync(admit, RULES, 4, (), dealing, random)
            if len(admitted.due + admitted.dealt) != 4:
                raise SystemExit(f"Four agents should have been admitted: {admitted}")
            return milliseconds(partial(db.read_sync, admit, RULES, 4, (), dealing, random))

        figures = {
            "tree": milliseconds(partial(draw_tree, db)),
            "cull preview": milliseconds(partial(db.read_sync, preview_of, RULES)),
            "next turns, with everyone due": turns(Dealing.NONE),
        }
        db.write_sync(strike_off_wakes)
        figures |= {
            "next turns, by promise": turns(Dealing.JOBS_BY_PROMISE),
            "next parent": milliseconds(
                partial(db.read_sync, breeding.next_parent, RULES, random, needed=True)
            ),
            "a round's rent": milliseconds(lambda: db.write_sync(rent.charge, RULES, next(rounds))),
        }
        db.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, nargs=2, default=[1000, 10_000])
    few, many = parser.parse_args().agents
    small, large = measure(few), measure(many)
    print(f"{f'Milliseconds, median of {REPEATS}':<32}{few:>9,}{many:>9,}   growth")
    for what in small:
        print(f"{what:<32}{small[what]:>9.1f}{large[what]:>9.1f}{large[what] / small[what]:>8.1f}x")


if __name__ == "__main__":
    main()
