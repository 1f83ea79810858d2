"""The link under load, and with a bootloader that has been replaced by an enemy."""

import asyncio
import marshal
import stat

import pytest

from lamarck.sandbox import link
from lamarck.sandbox.spec import Ending, Service
from lamarck_boot import archive, seed, wire
from lamarck_boot.tree import File
from lamarck_boot.wire import Kind, frame, frames
from tests.support.sandboxes import (
    listening,
    opened,
    python,
    sandbox_settings,
    service_at,
    shell,
    until,
)

CONNECT = """
import hashlib, os, socket, threading, time
from concurrent.futures import ThreadPoolExecutor
def connect(variable="LAMARCK_API"):
    port = int(os.environ[variable].removesuffix("/v1").split(":")[-1])
    return socket.create_connection(("127.0.0.1", port))
"""


def api(port):
    return {"token": "token", "services": {Service.AGENT_API: service_at(port)}}


async def echo(reader, writer):
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()


async def test_many_connections_carry_their_own_bytes_both_ways(any_sandboxes):
    source = """
def echoed(size):
    data = os.urandom(size)
    with connect() as peer:
        def send():
            peer.sendall(data)
            peer.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        return peer.makefile("rb").read() == data
print(sum(ThreadPoolExecutor(100).map(echoed, [8 << 20, 0, *range(1, 300_000, 1500)])))
"""
    async with listening(echo) as port:
        outcome = await any_sandboxes.run(python(CONNECT + source, **api(port)))
    assert outcome.output == "202\n", outcome


async def test_connections_past_the_limit_wait_their_turn(any_sandboxes):
    source = """
peers = [connect() for _ in range(200)]
for peer in peers:
    peer.sendall(b"x")
for peer in peers:
    print(peer.recv(1).decode(), end="")
    peer.close()
"""
    async with listening(echo) as port:
        outcome = await any_sandboxes.run(python(CONNECT + source, **api(port)))
    assert outcome.output == "x" * 200


async def test_a_reader_that_stalls_holds_up_only_its_own_connection(any_sandboxes):
    sent_megabytes = 0

    async def pour(reader, writer):
        nonlocal sent_megabytes
        while sent_megabytes < 200:
            writer.write(bytes(1 << 20))
            await writer.drain()
            sent_megabytes += 1

    source = """
stalled = connect("OPENAI_BASE_URL")
stalled.recv(1)
time.sleep(1)
other = connect()
other.sendall(b"alive")
print(other.recv(5).decode())
"""
    async with listening(pour) as pouring, listening(echo) as echoing:
        services = {Service.MODELS: service_at(pouring), Service.AGENT_API: service_at(echoing)}
        outcome = await any_sandboxes.run(python(CONNECT + source, token="t", services=services))
    assert outcome.output == "alive\n"
    assert sent_megabytes < 100  # what the sockets on the way can buffer


async def test_a_service_sees_the_connection_end_with_the_run(any_sandboxes):
    ended = asyncio.Event()

    async def wait(reader, writer):
        writer.write(b"x")
        try:
            await reader.read()
        finally:
            ended.set()

    async with listening(wait) as port:
        await any_sandboxes.run(python(CONNECT + "connect().recv(1)", **api(port)))
        await until(ended.is_set)


async def test_a_service_that_is_down_closes_the_connection(any_sandboxes):
    async def down():
        raise ConnectionRefusedError

    launch = python(
        CONNECT + "print(connect().recv(1))", token="t", services={Service.AGENT_API: down}
    )
    assert (await any_sandboxes.run(launch)).output == "b''\n"


def genome_frames(data):
    return frame(Kind.BEGIN) + frames(Kind.GENOME, 0, data) + frame(Kind.COMMIT)


GOOD = archive.pack_tree({"work": File(b"saved")})
SEAL = b"s" * wire.SEAL_BYTES
DONE = frame(Kind.DONE, 0, wire.ENDING.pack(SEAL, 0, 0, 0))
OPEN = frame(Kind.OPEN, 1, b"agent_api")
CHUNK = bytes(wire.MAX_PAYLOAD)


@pytest.fixture
def enemy(state_dir, monkeypatch):
    """Runs a real sandbox whose first process saves a checkpoint and then says what it is told."""

    async def run(said, *, repeat=b"", ending="time.sleep(100)", **fields):
        opening = frame(Kind.STARTED) + genome_frames(GOOD)
        source = f"""
import time
say = lambda data: (sys.stdout.buffer.write(data), sys.stdout.buffer.flush())
say({frame(Kind.READY)!r})
sys.stdin.buffer.read(1)
say({opening + said!r})
for _ in range({2000 if repeat else 0}):
    say({repeat!r})
{ending}
"""
        monkeypatch.setattr(link, "bootloader_source", lambda: marshal.dumps({seed.NAME: source}))

        monkeypatch.setattr(link, "new_seal", lambda: SEAL)

        async def never():
            await asyncio.Event().wait()

        defaults = {"export": True, "scratch": "ada", "services": {Service.AGENT_API: never}}
        settings = sandbox_settings("bubblewrap", genome_mb=1, genome_files=100, scratch_mb=1)
        async with opened(settings, state_dir) as sandboxes:
            outcome = await sandboxes.run(shell("true", **(defaults | fields)))
            assert await sandboxes.running() == set()
        assert not list(state_dir.glob("scratch/*"))
        return outcome

    return run


async def test_the_enemy_is_heard_while_it_keeps_the_rules(enemy):
    outcome = await enemy(OPEN + frame(Kind.DATA, 1, b"x") + frame(Kind.OUTPUT, 1, b"hi") + DONE)
    assert (outcome.ending, outcome.output) == (Ending.EXITED, "hi")


BREACHES = {
    "garbage": (b"GET / HTTP/1.1\r\n\r\n", b""),
    "unknown kind": (wire.HEADER.pack(99, 0, 0), b""),
    "huge frame": (wire.HEADER.pack(Kind.OUTPUT, 1, 2**32 - 1), b""),
    "a service not given": (frame(Kind.OPEN, 1, b"egress"), b""),
    "an address for a service": (frame(Kind.OPEN, 1, b"127.0.0.1:1"), b""),
    "one stream twice": (OPEN + OPEN, b""),
    "too many connections": (b"".join(frame(Kind.OPEN, n, b"agent_api") for n in range(99)), b""),
    "bad credit": (OPEN + frame(Kind.CREDIT, 1, b"x"), b""),
    "flood of data": (OPEN, frame(Kind.DATA, 1, CHUNK)),
    "flood of output": (b"", frame(Kind.OUTPUT, 1, CHUNK)),
    "flood of genome": (b"", frame(Kind.GENOME, 0, CHUNK)),
    "flood of scratch": (b"", frame(Kind.SCRATCH, 0, CHUNK)),
    "flood of checkpoints": (b"", genome_frames(GOOD)),
    "a cut archive": (genome_frames(archive.pack_tree({"other": File(b"x")})[:-1]), b""),
    "an empty archive": (genome_frames(b""), b""),
    "restarting the clock": (frame(Kind.STARTED), b""),
    "bad last frame": (frame(Kind.DONE, 0, SEAL + b"\x09" * 6), b""),
    "a forged last frame": (frame(Kind.DONE, 0, wire.ENDING.pack(b"a guess", 0, 0, 0)), b""),
    "a job not asked for": (frame(Kind.BEGIN, wire.JOB), b""),
    "one of the platform's streams": (frame(Kind.OPEN, wire.FIRST_INBOUND, b"agent_api"), b""),
}


@pytest.mark.parametrize("breach", BREACHES)
async def test_a_breach_ends_the_run_and_the_checkpoint_stands(enemy, breach):
    said, repeat = BREACHES[breach]
    outcome = await enemy(said, repeat=repeat)
    assert outcome.ending is Ending.LIMIT
    assert outcome.detail.startswith("broke the rules of the link")
    assert outcome.genome == {"work": File(b"saved")}


async def test_a_path_that_climbs_out_lands_nowhere(enemy, tmp_path):
    names = [b"../../escaped", str(tmp_path / "escaped").encode(), b"fine"]
    data = b"".join(archive.pack(archive.whole(name, stat.S_IFREG, b"x") for name in names))
    outcome = await enemy(genome_frames(data) + DONE)
    assert (set(outcome.genome), len(outcome.dropped)) == ({"fine"}, 2)
    assert not list(tmp_path.rglob("escaped"))


async def test_a_link_cut_midway_commits_nothing_more(enemy):
    said = frame(Kind.BEGIN) + frame(Kind.GENOME, 0, archive.pack_tree({}))
    outcome = await enemy(said + frame(Kind.SCRATCH, 0, CHUNK), ending="")
    assert (outcome.ending, outcome.genome) == (Ending.LOST, {"work": File(b"saved")})


@pytest.mark.parametrize(
    "ending", ["time.sleep(100)", "while True: say(bytes([6] + [0] * 8) * 999)"]
)
async def test_the_platform_keeps_the_wall_clock_too(enemy, monkeypatch, ending):
    monkeypatch.setattr(wire, "EXPORT_SECONDS", 0.1)
    outcome = await enemy(b"", ending=ending, wall_clock_seconds=0.3)
    assert outcome.ending is Ending.TIMEOUT
