"""Real sandboxes for tests.

Import the `driver` fixture to run a test once for each driver, and pass it to `sandbox_settings`
(or `sandbox_section`, for a lamarck.yaml).
"""

import asyncio
import contextlib
import fcntl
import functools
import secrets
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from lamarck.sandbox import image, labels
from lamarck.sandbox.sandboxes import open_sandboxes
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import Launch, NoSandbox
from lamarck_boot.tree import File

DRIVERS = ("bubblewrap", "docker")
REPOSITORY = Path(__file__).resolve().parents[2]


@functools.cache
def why_no_docker():
    try:
        labels.docker("version", timeout_seconds=60)
    except NoSandbox as error:
        return f"no Docker engine answers: {error}"
    return None


@functools.cache
def _prepare_image():
    """Never pulls. The lock is shared by every test process on the machine."""
    with open(Path(tempfile.gettempdir(), "lamarck-base-image.lock"), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            image.resolve(SandboxSettings(), may_download=False)
        except image.NeedsDownload:
            subprocess.run([REPOSITORY / "scripts" / "base-image"], check=True)
            image.resolve(SandboxSettings(), may_download=False)


def require_docker():
    """Skip when no engine answers. When one does, any other trouble is a failure."""
    if reason := why_no_docker():
        pytest.skip(reason)
    _prepare_image()


@pytest.fixture(params=DRIVERS)
def driver(request):
    """The name of a driver that is ready for use."""
    if request.param == "docker":
        require_docker()
    return request.param


# Leaves a test's Docker half to the slow suite.
quick_on_bubblewrap = pytest.mark.parametrize(
    "driver", ["bubblewrap", pytest.param("docker", marks=pytest.mark.slow)], indirect=True
)


def sandbox_section(driver, **overrides):
    return {"driver": driver, **overrides}


def sandbox_settings(driver, **overrides):
    return SandboxSettings(**sandbox_section(driver, **overrides))


@contextlib.asynccontextmanager
async def opened(settings, state_dir, colony_id=None, **options):
    """Sandboxes for a colony of the test's own."""
    colony_id = colony_id or f"test-{secrets.token_hex(6)}"
    sandboxes = await open_sandboxes(settings, colony_id, state_dir, **options)
    try:
        yield sandboxes
    finally:
        await sandboxes.close()


def shell(command, files=None, **fields):
    """A launch of one shell command. `files` maps the genome's paths to their text."""
    genome = {path: File(text.encode()) for path, text in (files or {}).items()}
    defaults = {"run": f"run-{secrets.token_hex(4)}", "wake": {}, "wall_clock_seconds": 120}
    return Launch(command=command, genome=genome, **(defaults | fields))


def python(source, files=None, **fields):
    """A launch of a Python program, which is main.py in its genome."""
    return shell("exec python3 main.py", {"main.py": source, **(files or {})}, **fields)


def service_at(port):
    async def locate():
        return "127.0.0.1", port

    return locate


@contextlib.asynccontextmanager
async def listening(handle):
    """A server on the host's loopback. Yields its port."""

    async def serve(reader, writer):
        with contextlib.suppress(ConnectionError, EOFError), contextlib.closing(writer):
            await handle(reader, writer)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()


async def until(condition, timeout_seconds=90):
    async with asyncio.timeout(timeout_seconds):
        while not condition():
            await asyncio.sleep(0.02)


def sleepers(mark):
    """The host's live processes that are running `sleep MARK`."""
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if process.info["cmdline"] == ["sleep", mark]]


def new_mark():
    """A number of seconds, about ten minutes, that no other test sleeps for."""
    return f"600.{secrets.randbelow(10**9)}"
