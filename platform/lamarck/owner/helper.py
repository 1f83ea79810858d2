"""A process for slow work on hostile files.

A thread would not do: it cannot be stopped, and a regular expression or a diff holds the
interpreter's lock, which the gateway needs too. Only the platform's own functions run here.
"""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
from collections.abc import Callable

from lamarck_ledger.errors import LamarckError

_START_SECONDS = 60


class TookTooLong(LamarckError):
    pass


class Helper:
    """Starts on first use, does one thing at a time, and starts again after an overrun."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()

    async def run[*Arguments, T](
        self, seconds: float, work: Callable[[*Arguments], T], *arguments: *Arguments
    ) -> T:
        """`seconds` is processor time, so a busy machine does not make good files fail."""
        async with self._turn:
            try:
                async with asyncio.timeout(_START_SECONDS + 10 * seconds):
                    answer = await self._ask(pickle.dumps((seconds, work, arguments)))
            except (TimeoutError, asyncio.IncompleteReadError, ConnectionError):
                await self.close()
                raise TookTooLong(f"It took over {seconds:g} seconds, and was stopped.") from None
            except BaseException:
                # Its answer would be taken for the next question's.
                await self.close()
                raise
        result: T | Exception = pickle.loads(answer)
        if isinstance(result, Exception):
            raise result
        return result

    async def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _ask(self, question: bytes) -> bytes:
        if self._process is None or self._process.returncode is not None:
            pipe = asyncio.subprocess.PIPE
            self._process = await asyncio.create_subprocess_exec(
                sys.executable, "-Pm", __name__, stdin=pipe, stdout=pipe, process_group=0
            )
        writer, reader = self._process.stdin, self._process.stdout
        if writer is None or reader is None:
            raise ConnectionError
        writer.write(question)
        await writer.drain()
        return await reader.readexactly(int.from_bytes(await reader.readexactly(8)))


def _serve() -> None:
    os.nice(5)
    while True:
        try:
            seconds, work, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # Nothing handles this signal, so it ends the process even in the middle of C code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            answer = pickle.dumps(work(*arguments))
        except Exception as error:
            answer = pickle.dumps(LamarckError(str(error) or type(error).__name__))
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(len(answer).to_bytes(8) + answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
