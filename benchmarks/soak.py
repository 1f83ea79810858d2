"""Whether a large colony leaks memory, processes, files or sandboxes over thousands of episodes.

    python -m benchmarks.soak [--agents 200] [--episodes 5000] [--driver bubblewrap]

Episodes, self-tests, births and deaths are real. The model and the agents are scripted.
It exits with 1 if anything leaks, or if 5,000 episodes give fewer than 10 generations.
`objects` is Python's own heap in thousands of blocks, which the bounded caches of git and SQLite
do not touch. `cpu_seconds` is the platform's, with the scripted model's and without the sandboxes'.
"""

import argparse
import asyncio
import gc
import os
import random
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from lamarck.app.core import Surroundings
from lamarck.owner.run_report import RunReport
from lamarck.sandbox.halt import kill_everything
from lamarck_boot.scripted import ScriptedModel
from lamarck_ledger.money.holds import open_holds
from tests.support.colony import (
    KEY_VARIABLE,
    PROVIDER_KEY,
    RunningColony,
    Script,
    harness,
    make_colony,
)
from tests.support.life import WORK, run, spawn_worker, sums

STRETCHES = 10
EPISODES, GENERATIONS = 5000, 10
# Gets better with each name in its inherited list, keeps notes, and asks for children.
MAIN = harness(f"""
line = Path("line.txt").read_text().split() if Path("line.txt").exists() else []
line += [WAKE["agent"]] * (WAKE["agent"] not in line)
Path("line.txt").write_text(" ".join(line))
WAKE["knobs"]["skill"] = 0.3 + 0.04 * len(line)
{textwrap.dedent(WORK)}
Path("MEMORY.md").write_text(WAKE["episode"])
Path("workspace/.private").mkdir(parents=True, exist_ok=True)
Path("workspace/.private/note").write_text(WAKE["episode"])
if WAKE["scoreboard"]["may_have_child"] is True:
    api("/children", {{}})
""")
KNOBS = "{words: {value: 50, min: 1, max: 100}}"


@dataclass(frozen=True)
class Sample:
    episodes: int
    alive: int
    born: int
    generation: int
    megabytes: float
    objects: int
    descriptors: int
    threads: int
    processes: int
    cpu_seconds: float


@dataclass(frozen=True)
class Soaked:
    samples: list[Sample]
    leaks: list[str]


async def soak(root: Path, agents: int, episodes: int, driver: str = "bubblewrap") -> Soaked:
    settings = {
        "budget": {"total": 100},
        "sandbox": {"driver": driver},
        "scheduler": {"plateau_episodes": 0},
        "population": {
            "seed": 0.1,
            "max_alive": agents * 5 // 4,
            "births": {"mutation": {"operators": ["knob"]}},
            "culls": {"every_rounds": 1, "grace_rounds": 1},
            # So that births can fill the colony between culls: earners go only from a full one.
            "appeals": {"window_rounds": 0},
        },
    }
    before = set(psutil.Process().children(recursive=True))
    script = Script()
    with ScriptedModel(script) as model:
        folder = make_colony(root / "colony", model.url, settings)
        world = Surroundings(
            time.time, random.Random(0), {**os.environ, KEY_VARIABLE: PROVIDER_KEY}
        )
        colony = await RunningColony(folder, model, script, world).start()
        try:
            await colony.add_jobs(sums(episodes + agents))
            for number in range(agents):
                await spawn_worker(colony, f"founder{number}", KNOBS, main=MAIN)
            samples, done = [], 0
            for _ in range(STRETCHES):
                done += _whole(await run(colony, episodes=episodes // STRETCHES))
                samples.append(await _sample(colony, done))
                print(*(f"{value:>11.0f}" for value in vars(samples[-1]).values()), flush=True)
            leaks = _growth(samples) + await _leftovers(colony)
        finally:
            await colony.stop()
    if left := set(psutil.Process().children(recursive=True)) - before:
        leaks.append(f"{len(left)} processes outlived the colony")
    if left_running := kill_everything(folder.colony_id(), folder.state):
        leaks.append(f"{left_running} sandboxes outlived the colony")
    return Soaked(samples, leaks)


def _whole(report: RunReport) -> int:
    if report.stop.cause != "episodes":
        raise SystemExit(f"The run ended early: {report.stop.message}")
    return report.episodes


async def _sample(colony: RunningColony, episodes: int) -> Sample:
    everyone = await colony.get("/agents")
    # The scripted model keeps every call for tests to read, and it shares this process.
    colony.model.requests.clear()
    colony.model.bills.clear()
    gc.collect()
    process = psutil.Process()
    return Sample(
        episodes=episodes,
        alive=sum(agent["status"] == "alive" for agent in everyone),
        born=len(everyone),
        generation=max(agent["generation"] for agent in everyone),
        megabytes=process.memory_info().rss / 2**20,
        objects=sys.getallocatedblocks() // 1000,
        descriptors=process.num_fds(),
        threads=process.num_threads(),
        processes=len(process.children(recursive=True)),
        cpu_seconds=time.process_time(),
    )


def _growth(samples: list[Sample]) -> list[str]:
    """Caches and pools fill at first, so the end is compared with the peak of the first half."""
    allowed = {"megabytes": 15, "objects": 50, "descriptors": 10, "threads": 8, "processes": 6}
    leaks = []
    for what, more in allowed.items():
        early = max(getattr(sample, what) for sample in samples[: len(samples) // 2])
        if (last := getattr(samples[-1], what)) > early + more:
            leaks.append(f"{what} grew from {early:.0f} to {last:.0f}")
    return leaks


async def _leftovers(colony: RunningColony) -> list[str]:
    everyone = await colony.get("/agents")
    dead = {agent["name"] for agent in everyone if agent["status"] == "dead"}
    files = [
        path
        for path in colony.folder.state.rglob("*")
        if path.is_file() and not path.is_relative_to(colony.folder.genomes)
    ]
    found = {
        "files of the dead": [path for path in files if {path.stem, path.parent.name} & dead],
        "files beyond three for each living agent": files[3 * (len(everyone) - len(dead)) + 30 :],
        "resources of the dead": [r for r in await colony.get("/resources") if r["agent"] in dead],
        "sandboxes in use": await (await colony.parts.core.sandboxes.get()).running(),
        "open holds": await colony.db.read(open_holds),
        "breaks in the ledger": (await colony.get("/ledger/verify"))["problems"],
    }
    return [f"{len(things)} {what}" for what, things in found.items() if things]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--episodes", type=int, default=EPISODES)
    parser.add_argument("--driver", default="bubblewrap")
    asked = parser.parse_args()
    print(*(f"{name:>11}" for name in Sample.__annotations__))
    with tempfile.TemporaryDirectory() as root:
        soaked = asyncio.run(soak(Path(root), asked.agents, asked.episodes, asked.driver))
    print("\n".join(soaked.leaks) or "Nothing leaked.")
    too_few = asked.episodes >= EPISODES and soaked.samples[-1].generation < GENERATIONS
    sys.exit(f"Fewer than {GENERATIONS} generations." if too_few else bool(soaked.leaks))


if __name__ == "__main__":
    main()
