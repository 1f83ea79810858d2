"""The local process behind each sandbox: bubblewrap itself, or Docker's client."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Sequence
from typing import cast

_COMPLAINT_BYTES = 2000


class _Reader(asyncio.StreamReader):
    def set_exception(self, exc: Exception) -> None:
        """A reset is only the end: what arrived before it must still be read."""
        self.feed_eof()


class LinkedProcess:
    """A child whose standard input and output are one end of a socket pair.

    Reading has a transport of its own. Sharing one, a write just after the child's exit would
    close it, and lose the child's last words, which hold the genome.
    """

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        reading: asyncio.Transport,
    ) -> None:
        self._process, self._reading = process, reading
        self.pid = process.pid
        self.reader, self.writer = reader, writer
        self._complaint = asyncio.create_task(self._last_errors())

    @classmethod
    async def start(
        cls, argv: Sequence[str], *, env: dict[str, str] | None, pass_fds: Sequence[int] = ()
    ) -> "LinkedProcess":
        """Call from a thread that lasts: bubblewrap dies with the thread that started it."""
        ours, theirs = socket.socketpair()
        loop, reader = asyncio.get_running_loop(), _Reader()
        with theirs, contextlib.ExitStack() as undo:
            undo.enter_context(ours)
            _, writer = await asyncio.open_connection(sock=undo.enter_context(ours.dup()))
            undo.callback(writer.transport.abort)
            cast(asyncio.Transport, writer.transport).pause_reading()
            protocol = asyncio.StreamReaderProtocol(reader)
            reading, _ = await loop.create_connection(lambda: protocol, sock=ours)
            undo.callback(reading.abort)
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
            undo.pop_all()
        return cls(process, reader, writer, reading)

    def cut(self) -> None:
        self.writer.transport.abort()
        self._reading.abort()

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
