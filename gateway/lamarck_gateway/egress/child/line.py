"""A connection's line to the server. Only an answer permits anything, and hanging up cuts."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lamarck_gateway.egress import wire
from lamarck_gateway.egress.refusal import Reason, Refused


class Line:
    def __init__(self, path: Path, patience_seconds: float, on_hang_up: Callable[[], None]) -> None:
        self._path = path
        self._patience_seconds = patience_seconds
        self._on_hang_up = on_hang_up
        self._open: tuple[asyncio.StreamWriter, asyncio.Task[None]] | None = None
        self._closed = False
        self._answers: asyncio.Queue[wire.Message | None] = asyncio.Queue()

    async def ask[T](self, question: wire.Question, expected: type[T], body: bytes = b"") -> T:
        """The server's consent. Raises Refused for any other answer, and for none."""
        answer = None
        with suppress(OSError):
            async with asyncio.timeout(self._patience_seconds):
                if self._open is None and not self._closed:
                    reader, writer = await asyncio.open_unix_connection(self._path)
                    self._open = writer, asyncio.create_task(self._listen(reader))
                if self._open and not self._closed:
                    wire.send(self._open[0], question, body)
                    answer = await self._answers.get()
        if isinstance(answer, expected):
            return answer
        if isinstance(answer, wire.Refusal):
            raise Refused(answer.reason, answer.message)
        # A late answer must not be taken for the answer to another question.
        self.close()
        raise Refused(Reason.UNDECIDED, "The platform did not answer, so nothing was sent.")

    def tell(self, message: wire.Progress | wire.Finished) -> None:
        if self._open:
            wire.send(self._open[0], message)

    def close(self) -> None:
        self._closed = True
        self._answers.put_nowait(None)
        if self._open:
            self._open[0].close()
            self._open[1].cancel()

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        with suppress(EOFError, OSError, ValueError):
            while True:
                self._answers.put_nowait((await wire.receive(reader))[0])
        self._on_hang_up()
