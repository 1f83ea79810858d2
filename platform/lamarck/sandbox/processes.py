"""The local process behind each sandbox: bubblewrap itself, or Docker's client."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Sequence

_COMPLAINT_BYTES = 2000


class LinkedProcess:
    """A child whose standard input and output are one end of a socket pair."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process = process
        self.pid = process.pid
        self.reader, self.writer = reader, writer
        self._complaint = asyncio.create_task(self._last_errors())

    @classmethod
    async def start(
        cls, argv: Sequence[str], *, env: dict[str, str] | None, pass_fds: Sequence[int] = ()
    ) -> "LinkedProcess":
        """Call from a thread that lasts: bubblewrap dies with the thread that started it."""
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_connection(sock=ours)
            try:
                process = await asyncio.create_subprocess_exec(
                    *argv,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=asyncio.subprocess.PIPE,
                    env=env,
                    cwd="/",
                    pass_fds=pass_fds,
                    start_new_session=True,
                )
            except BaseException:
                writer.transport.abort()
                raise
        return cls(process, reader, writer)

    def kill(self) -> None:
        """The whole group: in its first moments bubblewrap's child would outlive it."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)

    async def wait(self) -> int:
        return await self._process.wait()

    async def complaint(self) -> str:
        """The end of its standard error, once every process that shares it has closed it."""
        return await asyncio.shield(self._complaint)

    async def _last_errors(self) -> str:
        tail = b""
        while self._process.stderr and (more := await self._process.stderr.read(65536)):
            tail = (tail + more)[-_COMPLAINT_BYTES:]
        return tail.decode(errors="replace").strip()
