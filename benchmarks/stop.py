"""How soon `lamarck stop` takes hold, with many agents running and calling a model.

    python benchmarks/stop.py [--agents 50] [--rounds 3] [--driver bubblewrap] [--driver docker]

Times count from the launch of the command, and are the worst of the rounds. No hold is granted
once the marker exists. Each agent calls twice a second, and has a second process that only sleeps.
"""

import argparse
import asyncio
import secrets
import subprocess
import sys
import time
from pathlib import Path

import psutil

from lamarck.doctor.ground import Ground, open_ground
from lamarck.sandbox.settings import SandboxSettings
from lamarck_boot.scripted import Reply, Request

HARNESS = """\
import json, os, subprocess, time, urllib.request
body = {"model": "default", "max_tokens": 64, "messages": [{"role": "user", "content": "?"}]}
request = urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps(body).encode(),
    {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
)
urllib.request.urlopen(request).read()
if json.load(open(os.environ["LAMARCK_WAKE"]))["mode"] == "episode":
    subprocess.Popen(["sleep", "MARK"])
    while True:  # whatever it is told
        time.sleep(0.5)
        try:
            urllib.request.urlopen(request).read()
        except OSError:
            pass
"""


def sleepers(mark: str) -> list[psutil.Process]:
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stop(ground: Ground, processes: list[psutil.Process]) -> tuple[float, float, float, float]:
    """The moments of the launch, the marker, the last process's end and the command's."""
    folder = ground.colony.core.folder
    argv = [str(Path(sys.executable).with_name("lamarck")), "-C", str(folder.root), "stop"]
    began = time.time()
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as command:
        while not folder.stop_marker.exists() and command.poll() is None:
            time.sleep(0.001)
        marked = time.time()
        while processes:
            time.sleep(0.005)
            while processes and not is_alive(processes[-1]):
                processes.pop()
        ended = time.time()
    if command.returncode:
        raise SystemExit("lamarck stop failed.")
    return began, marked, ended, time.time()


async def measure(driver: str, agents: int, rounds: int) -> list[float]:
    mark, arrivals, results = f"600.{secrets.randbelow(10**9)}", [], []

    def answer(_request: Request) -> Reply:
        arrivals.append(time.time())
        return Reply("Yes.")

    async with open_ground(SandboxSettings.model_validate({"driver": driver})) as ground:
        ground.model.script = answer
        names = [await ground.hatch(HARNESS.replace("MARK", mark).encode()) for _ in range(agents)]
        for _ in range(rounds):
            wakes = [asyncio.create_task(ground.wake(name)) for name in names]
            while len(found := await asyncio.to_thread(sleepers, mark)) < agents:
                if any(wake.done() for wake in wakes):
                    raise SystemExit("An episode ended before the stop.")
                await asyncio.sleep(0.5)
            await asyncio.sleep(1)
            processes = [*found, *filter(None, (process.parent() for process in found))]
            began, marked, ended, returned = await asyncio.to_thread(stop, ground, processes)
            if {episode.status for episode in await asyncio.gather(*wakes)} != {"stopped"}:
                raise SystemExit("An episode was not recorded as stopped.")
            results.append([at - began for at in (marked, arrivals[-1], ended, returned)])
            await ground.colony.safety.start()
    return [max(0, *column) for column in zip(*results, strict=True)]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3, help="On Docker there is one.")
    parser.add_argument("--driver", action="append", choices=["bubblewrap", "docker"])
    options = parser.parse_args()
    columns = ("spending refused", "last call arrived", "processes gone", "command done")
    print(f"{'ms':<12}" + "".join(f"{column:>19}" for column in columns))
    for driver in options.driver or ["bubblewrap", "docker"]:
        worst = await measure(driver, options.agents, 1 if driver == "docker" else options.rounds)
        print(f"{driver:<12}" + "".join(f"{seconds * 1000:>19.0f}" for seconds in worst))


if __name__ == "__main__":
    asyncio.run(main())
