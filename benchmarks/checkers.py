"""Checking HumanEval's reference solutions on bubblewrap, beside one `docker run` for each.

    python benchmarks/checkers.py [--tasks 164] [--at-once 1]

Each of Lamarck's checks has a fresh sandbox and an entry in the registry, and compares results
outside. The peer pipes the solution and its tests into a fresh container of the sandbox image.
The import is timed apart: it records each reference once, and audits with four checks.
"""

import argparse
import asyncio
import gzip
import json
import time
from collections.abc import Awaitable, Callable
from importlib.resources import files

from lamarck.doctor.ground import open_ground
from lamarck.jobs import catalogue
from lamarck.jobs.records import Submission
from lamarck.sandbox import image
from lamarck.sandbox.settings import SandboxSettings

type Task = dict[str, str]


async def timed(tasks: list[Task], at_once: int, check: Callable[[Task], Awaitable[bool]]) -> float:
    turns = asyncio.Semaphore(at_once)

    async def in_turn(task: Task) -> None:
        async with turns:
            if not await check(task):
                raise SystemExit(f"The reference of {task['task_id']} failed.")

    began = time.perf_counter()
    await asyncio.gather(*map(in_turn, tasks))
    return time.perf_counter() - began


async def main(count: int, at_once: int) -> None:
    data = (files("human_eval") / "data" / "HumanEval.jsonl.gz").read_bytes()
    lines = gzip.decompress(data).splitlines()[:count]
    tasks = [json.loads(line) for line in lines]
    seconds = {}
    async with open_ground(SandboxSettings(driver="bubblewrap")) as ground:
        jobs, db = ground.colony.jobs, ground.colony.core.db
        began = time.perf_counter()
        report = await jobs.actions.add(b"\n".join(lines), "HumanEval.jsonl")
        importing = time.perf_counter() - began

        async def in_a_sandbox(task: Task) -> bool:
            job = await db.read(catalogue.get, task["task_id"])
            solution = Submission(task["prompt"] + task["canonical_solution"])
            return (await jobs.examiner.check(job, solution)).passed

        seconds["Lamarck, bubblewrap"] = await timed(tasks, at_once, in_a_sandbox)

    name = image.resolve(SandboxSettings(), may_download=False).id

    async def in_a_container(task: Task) -> bool:
        program = "{prompt}{canonical_solution}\n{test}\ncheck({entry_point})".format_map(task)
        process = await asyncio.create_subprocess_exec(
            *("docker", "run", "--rm", "-i", "--network=none", "--entrypoint=python3", name, "-"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
        )
        await process.communicate(program.encode())
        return process.returncode == 0

    peer = seconds["docker run"] = await timed(tasks, at_once, in_a_container)
    print(f"Imported {report.added}, quarantined {len(report.quarantined)}, in {importing:.1f} s.")
    print(f"{'':22}{'seconds':>9}{'ms a task':>11}{'speed':>8}")
    for label, took in seconds.items():
        print(f"{label:22}{took:9.1f}{took / len(tasks) * 1000:11.0f}{peer / took:7.1f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=164)
    parser.add_argument("--at-once", type=int, default=1)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.tasks, arguments.at_once))
