"""How soon a fresh sandbox gives a first answer, and how many run in a second.

    python benchmarks/sandboxes.py [--runs 20]

Lamarck's harness gets the template's genome, makes one model call over the link, and sends the
genome back; its first answer is that call's arrival. A `wake` row adds all of an episode: the
permit, the gateway, the ledger and git. The peers only print a line, in the same image or on the
same bubblewrap. Rates are for four at a time, until the last sandbox is gone.
"""

import argparse
import asyncio
import json
import secrets
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from lamarck.doctor.ground import open_ground
from lamarck.sandbox import image
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import Launch, Service
from lamarck_boot.scripted import Reply, Request

LLM_SANDBOX = "0.3.46"
AT_ONCE = 4
HARNESS = b"""\
import json, os, socket
body = json.dumps({"model": "default", "max_tokens": 64, "messages": [{"role": "user", "content": "?"}]})
with socket.create_connection(("127.0.0.1", int(os.environ["ANTHROPIC_BASE_URL"].split(":")[2]))) as s:
    s.sendall(
        f"POST /v1/chat/completions HTTP/1.0\\r\\nAuthorization: Bearer {os.environ['LAMARCK_TOKEN']}"
        f"\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n{body}".encode()
    )
    raise SystemExit(b" 200 " not in s.makefile("rb").readline())
"""  # noqa: E501
PEER = """\
import json, sys, time
from concurrent.futures import ThreadPoolExecutor
from llm_sandbox import SandboxSession
backend, image, runs, at_once = *sys.argv[1:3], *map(int, sys.argv[3:])
container = {"network_mode": "none", "command": "python3"}
options = {"image": image, "keep_template": True, "runtime_configs": container}
def once(_=None):
    began = time.perf_counter()
    with SandboxSession(
        backend=backend, skip_environment_setup=True, **(options if backend == "docker" else {})
    ) as session:
        result = session.execute_command("python3 -c 'print(1)'")
        assert result.stdout.strip() == "1", result
        return time.perf_counter() - began
delays = [once() for _ in range(runs)]
began = time.perf_counter()
with ThreadPoolExecutor(at_once) as pool:
    list(pool.map(once, range(runs * at_once)))
print(json.dumps([delays, runs * at_once / (time.perf_counter() - began)]))
"""

type Figures = tuple[list[float], float]  # seconds to each first answer, and runs a second
type Step = Callable[[], Awaitable[object]]


async def measure(
    once: Callable[[int], Awaitable[float]], runs: int, rest: Step, finish: Step
) -> Figures:
    """`once` returns the moment of the first answer. `rest` waits until all is quiet."""
    delays = []
    for _ in range(runs + 1):
        await rest()
        began = time.perf_counter()
        delays.append(await once(0) - began)

    async def work(lane: int) -> None:
        for _ in range(runs):
            await once(lane)

    await finish()
    began = time.perf_counter()
    await asyncio.gather(*map(work, range(AT_ONCE)))
    await finish()
    return delays[1:], runs * AT_ONCE / (time.perf_counter() - began)


async def docker_run(image_id: str, runs: int) -> Figures:
    async def once(_lane: int) -> float:
        argv = ("docker", "run", "--rm", "--network=none", image_id, "python3", "-c", "print(1)")
        process = await asyncio.create_subprocess_exec(*argv, stdout=subprocess.PIPE)
        if not process.stdout or await process.stdout.readline() != b"1\n":
            raise SystemExit("docker run failed.")
        answered = time.perf_counter()
        await process.wait()
        return answered

    return await measure(once, runs, lambda: asyncio.sleep(0), lambda: asyncio.sleep(0))


async def lamarck(driver: str, runs: int, *, ahead: bool, wake: bool) -> Figures:
    settings = SandboxSettings.model_validate({"driver": driver, "warm": 2 * ahead})
    async with open_ground(settings) as ground:
        arrivals = []

        def answer(_request: Request) -> Reply:
            arrivals.append(time.perf_counter())
            return Reply("Yes.")

        async def model() -> tuple[str, int]:
            return "127.0.0.1", ground.model.server_address[1]

        ground.model.script = answer
        agents = [await ground.hatch(HARNESS) for _ in range(AT_ONCE)]
        genome = (await ground.colony.core.genomes.head(agents[0])).files
        sandboxes = await ground.colony.core.sandboxes.get()

        async def once(lane: int) -> float:
            problem: object
            if wake:
                episode = await ground.wake(agents[lane])
                problem = episode.status != "ok" and episode
            else:
                launch = Launch(
                    *(secrets.token_hex(6), "python3 harness/main.py", genome, {}, 60),
                    token="token",
                    services={Service.MODELS: model},
                    export=True,
                )
                outcome = await sandboxes.run(launch)
                problem = outcome.exit_code != 0 and (outcome.detail, outcome.errors)
            if problem:
                raise RuntimeError(f"A run failed: {problem}")
            return arrivals[-1]

        async def rest() -> None:
            await sandboxes.keep_warm(settings.warm)
            await sandboxes.running()

        return await measure(once, runs, rest, rest)


def llm_sandbox(backend: str, image_id: str, runs: int) -> Figures:
    home = Path.home() / ".cache" / "lamarck-benchmarks" / f"llm-sandbox-{LLM_SANDBOX}"
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, home], check=True)
    requirement = f"llm-sandbox[docker]=={LLM_SANDBOX}"
    subprocess.run(["uv", "pip", "install", "-q", "-p", home, requirement], check=True)
    argv = [str(home / "bin/python"), "-c", PEER, backend, image_id, str(runs), str(AT_ONCE)]
    delays, rate = json.loads(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout)
    return delays, rate


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="On Docker, a third as many.")
    runs = parser.parse_args().runs
    few, image_id = max(1, runs // 3), image.resolve(SandboxSettings(), may_download=False).id
    baseline = await docker_run(image_id, few)

    def show(name: str, figures: Figures) -> None:
        delay, rate = statistics.median(figures[0]), figures[1]
        sooner, more = statistics.median(baseline[0]) / delay, rate / baseline[1]
        print(
            f"{name:<42}{delay * 1000:>9.0f}{sooner:>8.1f}x{rate:>10.1f}{more:>8.1f}x", flush=True
        )

    print(f"{'':<42}{'first, ms':>9}{'sooner':>9}{'a second':>10}{'more':>9}")
    show("docker run --rm", baseline)
    show("llm-sandbox, Docker", llm_sandbox("docker", image_id, min(few, 2)))  # closes slowly
    show("llm-sandbox, bubblewrap", llm_sandbox("bubblewrap", image_id, runs))
    for driver, count in (("bubblewrap", runs), ("docker", few)):
        for ahead, wake in ((False, False), (True, False), (True, True)):
            name = f"Lamarck, {driver}{', started ahead' * ahead}{', wake' * wake}"
            show(name, await lamarck(driver, count, ahead=ahead, wake=wake))


if __name__ == "__main__":
    asyncio.run(main())
