"""Starting and ending the proxy's process."""

import asyncio
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lamarck_ledger.errors import LamarckError

_START_SECONDS = 60


class ProxyUnavailable(LamarckError):
    pass


@dataclass(frozen=True, slots=True)
class Child:
    process: asyncio.subprocess.Process
    port: int

    @property
    def alive(self) -> bool:
        return self.process.returncode is None


async def start(socket_path: Path, authority_path: Path, patience_seconds: float) -> Child:
    """The child inherits no environment, and exits when its standard input closes."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "lamarck_gateway.egress.child"),
        *map(str, (socket_path, authority_path, patience_seconds)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env={"PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)},
        cwd="/",
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(_START_SECONDS):
            return Child(process, int(await process.stdout.readline() if process.stdout else b""))
    except BaseException as error:
        await end(process)
        if isinstance(error, ValueError | TimeoutError):
            raise ProxyUnavailable(
                "The egress proxy did not start, so agents have no network. "
                "The server's standard error has the cause."
            ) from error
        raise


async def end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.communicate()
