"""CPU and added latency of a call through Lamarck's gateway and through LiteLLM's Python proxy.

    python benchmarks/gateway.py [--seconds 5] [--no-peer]

Both stand in front of the same instant stub provider. Lamarck runs as `lamarck up` does, with its
ledger durable and redaction and transcripts on. LiteLLM runs with no database and keeps no books.
"""

import argparse
import asyncio
import inspect
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import orjson
import psutil
from aiohttp import web

from lamarck.folder import ColonyFolder
from lamarck_gateway import permits
from lamarck_ledger.db import Database
from lamarck_ledger.money.accounts import TREASURY
from lamarck_ledger.money.holds import spent_in_run

LITELLM = "1.108.22"
CONNECTIONS = 64
CHUNKS = 100
KEY = "stub-key-0123456789"
TEXT = inspect.getsource(argparse) + inspect.getsource(statistics)
USAGE = {"prompt_tokens": 100, "completion_tokens": CHUNKS, "total_tokens": 100 + CHUNKS}
COST_NANOS = 100 * 150 + CHUNKS * 600
_numbers = itertools.count()


def messages(count: int, size: int, *, all_new: bool) -> Callable[[], list[dict[str, str]]]:
    """Real source code. An agent's next call repeats all of its conversation but the end."""

    def make() -> list[dict[str, str]]:
        number = next(_numbers)
        return [
            {
                "role": "assistant" if (count - place) % 2 == 0 else "user",
                "content": f"{number if all_new or place == count - 1 else ''} "
                + TEXT[place * size : (place + 1) * size],
            }
            for place in range(count)
        ]

    return make


SMALL = messages(1, 1000, all_new=True)
LOADS: dict[str, tuple[Callable[[], object], dict[str, object]]] = {
    "1 KB": (SMALL, {}),
    "100 KB, 50 turns, the last new": (messages(50, 2000, all_new=False), {}),
    "100 KB, all new": (messages(1, 100_000, all_new=True), {}),
    f"stream, {CHUNKS} chunks at once": (SMALL, {"stream": True}),
    f"stream, {CHUNKS} chunks 5 ms apart": (SMALL, {"stream": True, "seed": 5}),
}


async def stub_provider(request: web.Request) -> web.StreamResponse:
    body = orjson.loads(await request.read())
    head = {"id": "stub", "created": 1, "model": "stub"}
    words = [f"{word} " for word in (argparse.__doc__ or "").split()[:CHUNKS]]
    if not body.get("stream"):
        message = {"role": "assistant", "content": "".join(words)}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return web.json_response(
            head | {"object": "chat.completion", "choices": choices, "usage": USAGE}
        )
    chunks: list[dict[str, object]] = [
        {"choices": [{"index": 0, "delta": {"content": word}}]} for word in words
    ]
    chunks += [
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
        {"choices": [], "usage": USAGE},
    ]
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for chunk in chunks:
        event = head | {"object": "chat.completion.chunk"} | chunk
        await response.write(b"data: %b\n\n" % orjson.dumps(event))
        if pause_ms := body.get("seed"):
            await asyncio.sleep(pause_ms / 1000)
    await response.write_eof(b"data: [DONE]\n\n")
    return response


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int = 0
    token: str = KEY
    served: int = 0

    def cpu_seconds(self) -> float:
        process = psutil.Process(self.process.pid)
        return sum(sum(one.cpu_times()[:2]) for one in (process, *process.children(recursive=True)))

    async def call(self, http: aiohttp.ClientSession, load: str) -> float:
        make, fields = LOADS[load]
        data = orjson.dumps({"model": "default", "messages": make(), "max_tokens": 200} | fields)
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        url, started = f"http://127.0.0.1:{self.port}/v1/chat/completions", time.perf_counter()
        async with http.post(url, data=data, headers=headers) as response:
            said = await response.read()
        if response.status != 200 or b'"stop"' not in said:
            raise SystemExit(f"A call failed with {response.status}: {said[:500]!r}")
        self.served += 1
        return time.perf_counter() - started

    async def cpu_ms(self, http: aiohttp.ClientSession, load: str, seconds: float) -> float:
        async def keep_calling() -> None:
            while time.monotonic() < end:
                await self.call(http, load)

        await self.call(http, load)
        cpu, served, end = self.cpu_seconds(), self.served, time.monotonic() + seconds
        await asyncio.gather(*[keep_calling() for _ in range(CONNECTIONS)])
        return (self.cpu_seconds() - cpu) / (self.served - served) * 1000

    async def median_ms(self, http: aiohttp.ClientSession, calls: int) -> float:
        return statistics.median([await self.call(http, "1 KB") for _ in range(calls)]) * 1000


@contextmanager
def running(command: list[str], log: Path, **environment: str) -> Iterator[Server]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=os.environ | environment, stdout=output, stderr=output
        )
    try:
        yield Server(process)
    finally:
        process.terminate()
        process.wait()


def wait_for(ready: Callable[[], object], server: Server, log: Path) -> None:
    while not ready():
        if server.process.poll() is not None:
            raise SystemExit(log.read_text())
        time.sleep(0.1)


def listen(stack: ExitStack, command: list[str], log: Path, **environment: str) -> Server:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = stack.enter_context(running([*command, "--port", str(port)], log, **environment))
    server.port = port
    wait_for(lambda: port in ports_of(server), server, log)
    return server


def ports_of(server: Server) -> list[int]:
    sockets = psutil.Process(server.process.pid).net_connections()
    return [one.laddr.port for one in sockets if one.status == psutil.CONN_LISTEN]


def start_litellm(stack: ExitStack, folder: Path, provider: str) -> Server:
    home = Path.home() / ".cache" / "lamarck-benchmarks" / f"litellm-{LITELLM}"
    if not (home / "bin" / "litellm").exists():
        subprocess.run(
            ["uv", "venv", "-q", "--clear", "--python", sys.executable, home], check=True
        )
        install = ["uv", "pip", "install", "-q", "--python", str(home / "bin" / "python")]
        subprocess.run([*install, f"litellm[proxy]=={LITELLM}"], check=True)
    model = {"model": "openai/gpt-4o-mini", "api_base": provider, "api_key": KEY}
    config = {
        "model_list": [{"model_name": "default", "litellm_params": model}],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": f"sk-{KEY}"},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    command = [str(home / "bin" / "litellm"), "--config", str(folder / "litellm.yaml")]
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    server = listen(stack, [*command, "--host", "127.0.0.1"], folder / "litellm.log", **quiet)
    server.token = f"sk-{KEY}"
    return server


async def start_lamarck(stack: ExitStack, folder: Path, provider: str) -> tuple[Server, Database]:
    colony, log = ColonyFolder(folder), folder / "lamarck.log"
    model = {"base_url": provider, "name": "stub", "key_env": "STUB_KEY"}
    settings = {
        "budget": {"total": 10**5, "per_day": 10**5},
        "models": {"default": model | {"price": {"input": 0.15, "output": 0.6}}},
        "gateway": {
            "concurrent_calls": CONNECTIONS,
            "calls_per_minute": 10**9,
            "max_transcript_bytes": 10**12,
        },
    }
    colony.settings.write_text(json.dumps(settings))
    colony.constitution.write_text(argparse.__doc__ or "")
    command = [sys.executable, "-m", "lamarck", "-C", str(folder), "up", "--manual", "--port", "0"]
    server = stack.enter_context(running(command, log, STUB_KEY=KEY))
    wait_for(colony.server_address.exists, server, log)
    db = Database(f"sqlite:///{colony.database}", colony.keys)
    stack.callback(db.close)
    issued = await db.write(
        permits.issue,
        run="run",
        payer=TREASURY,
        agent=None,
        lineage=None,
        cap=10**14,
        endpoints=[permits.Endpoint.MODELS],
        expires_at=time.time() + 3600,
    )
    server.token = issued.token
    for port in ports_of(server):
        url, headers = f"http://127.0.0.1:{port}/v1/models", {"x-api-key": server.token}
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", url, headers=headers) as response:
                server.port = port if response.ok else server.port
    return server, db


async def compare(seconds: float, with_peer: bool) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stub = listen(stack, [sys.executable, __file__], folder / "stub.log")
        provider = f"http://127.0.0.1:{stub.port}/v1"
        ours, db = await start_lamarck(stack, folder, provider)
        servers = [ours, start_litellm(stack, folder, provider)] if with_peer else [ours]
        print(f"| | Lamarck | LiteLLM {LITELLM} | Ratio |\n|---|---|---|---|")
        async with aiohttp.ClientSession() as http:
            calls = int(seconds * 100)
            direct = await stub.median_ms(http, calls)
            added = [await server.median_ms(http, calls) - direct for server in servers]
            show("Added ms at the median, 1 KB, one at a time", added)
            for load in LOADS:
                show(f"CPU ms, {load}", [await one.cpu_ms(http, load, seconds) for one in servers])
        if await db.read(spent_in_run, "run") != ours.served * COST_NANOS:
            raise SystemExit("The ledger does not match the calls that were served.")
        print(
            f"\nCPU is per call, with {CONNECTIONS} at once. All {ours.served:,} are in the ledger."
        )


def show(name: str, figures: list[float]) -> None:
    ours, *peer = figures
    rest = f"{peer[0]:.2f} | {peer[0] / ours:.1f}×" if peer else " | "
    print(f"| {name} | {ours:.2f} | {rest} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="for each figure")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--port", type=int, help="only run the stub provider, on this port")
    options = parser.parse_args()
    if options.port:
        app = web.Application()
        app.router.add_post("/v1/chat/completions", stub_provider)
        web.run_app(app, host="127.0.0.1", port=options.port, access_log=None)
    else:
        asyncio.run(compare(options.seconds, not options.no_peer))


if __name__ == "__main__":
    main()
