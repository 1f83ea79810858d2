"""Scripted agents and sums for them to work on, for tests and benchmarks of a whole colony."""

import asyncio

from lamarck.owner.running import RunPlan
from lamarck.scheduler.shift import Orders, Shift
from tests.support.colony import harness

NO_BREEDING = {"scheduler": {"breed": False}, "population": {"min_alive": 0}}

# Pays for `calls` model calls, then gets a sum right as often as its `skill` says.
WORK = """
    import random
    knobs, task = WAKE["knobs"], WAKE["task"]
    for offer in [] if task else WAKE["jobs"]:
        status, claimed = api(f"/jobs/{offer['id']}/claim", {})
        if status == 200:
            task = claimed["task"]
            break
    for _ in range(knobs.get("calls", 1)):
        if chat("word " * knobs.get("words", 1))[0] != 200:
            sys.exit(0)
    if task and "+" in task:
        right = random.Random(task + WAKE["agent"]).random() < knobs.get("skill", 1)
        api("/submit", {"answer": str(sum(map(int, task.split("+"))) if right else -1)})
"""
WORKER = harness(WORK)


def sums(count, start=0):
    rows = (f"{n}+7,{n + 7},work\n" for n in range(start, start + count))
    return "prompt,answer,split\n" + "".join(rows)


async def spawn_worker(colony, name, knobs="{}", wakes=None, main=WORKER, **options):
    files = {"harness/harness.yaml": f"knobs: {knobs}\n"}
    if wakes is not None:
        files["schedule.yaml"] = f"wakes: {wakes}\n"
    return await colony.spawn(name, main, files, **options)


async def run(colony, tell=lambda progress: None, **limits):
    return await colony.parts.life.running.run(RunPlan(**limits, prove=False), tell)


async def settle(colony):
    """Does what a lasting server's scheduler would do now, and says why it then fell idle."""
    return await Shift(colony.parts.life.scheduler.crew, Orders()).work()


async def until(condition, seconds=120):
    async with asyncio.timeout(seconds):
        while not await condition():
            await asyncio.sleep(0.05)
