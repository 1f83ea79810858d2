"""How long the console's pages take in a huge colony, and what they cost the gateway.

One agent really runs. The rest of the history is written straight to the database, through the
platform's own functions. The server is a process of its own, and the model is the scripted one.
"""

import argparse
import asyncio
import gc
import itertools
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import Any

import httpx
import orjson
import psutil
from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.app.colony import Colony, open_colony
from lamarck.app.console import sign_in_link
from lamarck.app.creation import create_colony
from lamarck.app.server import serving
from lamarck.episodes.log import episodes
from lamarck.genomes import versions
from lamarck.owner.births import Original
from lamarck.population import clock
from lamarck.population.births.order import Order
from lamarck.population.culls import fitness
from lamarck.scheduler.tables import move_bookmark
from lamarck_boot.scripted import Reply, ScriptedModel
from lamarck_gateway import permits
from lamarck_gateway.models import transcripts
from lamarck_ledger import events, flags
from lamarck_ledger.db import now
from lamarck_ledger.money import holds
from lamarck_ledger.money.accounts import TREASURY, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer

DOLLAR = 10**9
LINEAGES = 12
CALLS_PER_EPISODE = 20
# One episode in this many has a transcript: 100 MB in all, at a million calls.
TRANSCRIBED = 50
REPLY = orjson.dumps({"text": "A sentence of an answer. " * 200}).decode()
SETTINGS = """\
budget: {total: 1000000, per_day: 1000000, per_agent: 1000, per_lineage: 100000}
models: {default: {base_url: "%s/v1", name: scripted, price: {input: 1, output: 2}}}
gateway: {calls_per_minute: 1000000}
"""
ORIGINS = ("knob turned", "prompt rewritten", "patch to loop.py", "crossover", "no mutation")
PAGES = (
    *("/", "/tree", "/tree/nodes", "/agents", "/agents?sort=spent", "/agents?name=99&status=alive"),
    *("/agents/a1", "/agents/real/genome", "/agents/real/genome?origins=true"),
    *("/agents/real/edits", "/agents/real/diff", "/episodes", "/episodes?text=absent"),
    *("/episodes/real.1", "/inbox", "/spawn", "/cull", "/appeals", "/teardown", "/access"),
    *("/settings/budget", "/settings/population", "/ledger", "/ledger?agent=a1&kind=model"),
    *("/ledger/statement", "/ledger/statement?by=day", "/audit", "/audit?kind=flag.raised"),
    *("/ledger?lineage=a1&kind=gift", "/episodes?text=sentence", "/run", "/jobs", "/trials"),
    *("/promotion", "/promotion/arm"),
)


def permit_for(
    conn: Connection, run: str, agent: str, lineage: str, seconds: int
) -> permits.Issued:
    return permits.issue(
        conn,
        run=run,
        payer=wallet(agent),
        agent=agent,
        lineage=lineage,
        cap=None,
        endpoints=permits.Endpoint,
        expires_at=now(conn) + seconds,
    )


class History:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._random = random.Random(0)
        self._agents: list[records.Agent] = []
        self._numbers = itertools.count()

    def populate(self, conn: Connection) -> None:
        birth, size = vars(versions.head(conn, "real")).copy(), self._options.agents
        del birth["id"], birth["at"]
        for number in range(size):
            parent = (
                self._random.choice(self._agents[number // 2 :]) if number >= LINEAGES else None
            )
            origin = self._random.choice(ORIGINS) if parent else "founder"
            agent = records.create(conn, name := f"a{number}", parent=parent, origin=origin)
            self._agents.append(agent)
            birth["agent"] = name
            versions.add(conn, versions.Draft(**birth))
            self._pay(conn, agent, Kind.SEED, 10 * DOLLAR)
            if number < size * (1 - self._options.alive):
                records.mark_dead(conn, name, "culled")
                events.record(
                    conn, "agent.died", actor="platform", agent=name, facts={"cause": "culled"}
                )
            else:
                fitness.begin(conn, name)
            if number % 20 == 0:
                flags.raise_flag(conn, "fallback", f"{name} fell back.", agent=name)

    def work(self, conn: Connection, count: int) -> None:
        for number in range(count):
            agent, run = self._random.choice(self._agents), f"run.{next(self._numbers)}"
            spender = holds.Spender(wallet(agent.name), agent.name, agent.lineage, run, ())
            for call in range(CALLS_PER_EPISODE):
                terms: dict[str, Any] = {"model": "default", "notional": False, "amount": 10**6}
                held = holds.hold(
                    conn, key=f"{run}:{call}", spender=spender, lease_seconds=60, **terms
                )
                holds.settle(conn, held, 10**5, holds.Usage(1200, 150))
            if number % TRANSCRIBED == 0:
                self._transcribe(conn, agent, run)
            if passed := self._random.random() < 0.3 + 0.03 * agent.generation:
                self._pay(conn, agent, Kind.GRANT, 10**7)
            outcome = {"status": "ok", "passed": passed, "harness": "current"}
            times = {"started_at": now(conn), "ended_at": now(conn)}
            row = {"id": run, "agent": agent.name, "harness_hash": "", "cost": 2 * 10**6}
            conn.execute(episodes.insert(), row | outcome | times)
            facts = outcome | {"cost": "0.002"}
            events.record(
                conn, "episode.ended", actor="platform", agent=agent.name, run=run, facts=facts
            )

    def _transcribe(self, conn: Connection, agent: records.Agent, run: str) -> None:
        permit = permit_for(conn, run, agent.name, agent.lineage, seconds=1).permit
        for _ in range(CALLS_PER_EPISODE):
            transcripts.record(conn, permit, transcripts.REPLY, REPLY)

    def _pay(self, conn: Connection, agent: records.Agent, kind: Kind, amount: int) -> None:
        route = {"source": TREASURY, "target": wallet(agent.name), "agent": agent.name}
        transfer(conn, key=f"pay:{next(self._numbers)}", kind=kind, amount=amount, **route)


async def grow(colony: Colony, options: argparse.Namespace) -> None:
    await colony.births.actions.spawn(Order("owner", name="real", seed=500 * DOLLAR), Original())
    await colony.agents.wake("real", "Say something.", None)
    history = History(options)
    await colony.core.db.write(history.populate)
    for left in range(options.entries // CALLS_PER_EPISODE, 0, -250):
        await colony.core.db.write(history.work, min(left, 250))
    # A scheduler would have followed all this as it happened.
    await colony.core.db.write(lambda conn: move_bookmark(conn, "events", events.latest_id(conn)))
    await colony.core.db.write(clock.catch_up, await colony.core.settings.current())


def serve(root: Path, model_url: str, options: argparse.Namespace, pipe: Pipe) -> None:
    async def run() -> None:
        folder = create_colony(root)
        folder.settings.write_text(SETTINGS % model_url)
        async with open_colony(folder) as colony:
            await grow(colony, options)
            issued = await colony.core.db.write(permit_for, "calls", "real", "real", 3600)
            async with serving(colony) as address:
                link = await sign_in_link(colony, address)
                pipe.send((link, colony.core.gateway.address, issued.token, os.getpid()))
                await asyncio.to_thread(pipe.recv)

    gc.freeze()  # As `lamarck up` does, once it has loaded its modules.
    asyncio.run(run())


async def milliseconds(client: httpx.AsyncClient, method: str, path: str, **body: object) -> float:
    started = time.perf_counter()
    (await client.request(method, path, json=body or None)).raise_for_status()
    return (time.perf_counter() - started) * 1000


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


async def browse(owner: httpx.AsyncClient, pause_seconds: float) -> None:
    for path in itertools.cycle(PAGES):
        await milliseconds(owner, "GET", path)
        await asyncio.sleep(pause_seconds)


async def call_for(agent: httpx.AsyncClient, seconds: float) -> list[float]:
    body = {"model": "default", "max_tokens": 100, "messages": [{"role": "user", "content": "Hi"}]}
    taken: list[float] = []
    end = time.monotonic() + seconds
    while time.monotonic() < end or len(taken) < 2:
        taken.append(await milliseconds(agent, "POST", "/v1/chat/completions", **body))
    return taken


async def measure(
    link: str, gateway: tuple[str, int], token: str, pid: int, seconds: float
) -> None:
    def client(url: str, **headers: str) -> httpx.AsyncClient:
        return httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=300)

    async with (
        client(link.partition("/login")[0]) as owner,
        client("http://{}:{}".format(*gateway), authorization=f"Bearer {token}") as agent,
    ):
        await owner.get(link)
        print("| Page | First ms | Median ms | Server's CPU ms |\n|---|---|---|---|")
        for path in PAGES:
            first, used = await milliseconds(owner, "GET", path), cpu_seconds(pid)
            rest = [await milliseconds(owner, "GET", path) for _ in range(5)]
            cpu = (cpu_seconds(pid) - used) / len(rest) * 1000
            print(
                f"| `{path}` | {first:.0f} | {statistics.median(rest):.0f} | {cpu:.0f} |",
                flush=True,
            )

        print("\n| The owner opens | Gateway calls a second | Median ms | 99th percentile ms |")
        print("|---|---|---|---|")
        await call_for(agent, 1)
        for pace, pause in {
            "nothing": None,
            "a page a second": 1,
            "pages without pause": 0,
        }.items():
            browsing = asyncio.create_task(
                asyncio.sleep(0) if pause is None else browse(owner, pause)
            )
            taken = await call_for(agent, seconds)
            browsing.cancel()
            slow = statistics.quantiles(taken, n=100)[-1]
            rate, median = len(taken) / seconds, statistics.median(taken)
            print(f"| {pace} | {rate:.0f} | {median:.1f} | {slow:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--alive", type=float, default=1, help="the share that is living")
    parser.add_argument("--entries", type=int, default=1_000_000, help="model calls in the ledger")
    parser.add_argument("--seconds", type=float, default=10, help="of gateway calls, at each pace")
    parser.add_argument("--look", action="store_true", help="print a link and measure nothing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel(lambda _: Reply("Done.")) as model:
        processes = multiprocessing.get_context("spawn")
        ours, theirs = processes.Pipe()
        root = Path(scratch, "colony")
        server = processes.Process(target=serve, args=(root, model.url, options, theirs))
        server.start()
        theirs.close()
        link, gateway, token, pid = ours.recv()
        try:
            if options.look:
                input(f"{link}\nPress Enter to end.\n")
            else:
                asyncio.run(measure(link, gateway, token, pid, options.seconds))
        finally:
            ours.send(None)
            server.join()


if __name__ == "__main__":
    main()
