"""Starts the agent's commands, passes their output on, and ends every process they leave."""

import os
import time

from lamarck_boot import wire
from lamarck_boot.light import signal, suppress
from lamarck_boot.loop import Loop
from lamarck_boot.wire import Kind

# When memory runs out, the kernel should end the harness and leave the bootloader to export.
_PREAMBLE = "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null || :; "
_NICENESS = 5


def kill_all() -> None:
    """Return when the bootloader is the only process left."""
    with suppress(ChildProcessError):
        while True:
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            time.sleep(0.001)


class Output:
    """One pipe. The first half of the allowance is sent as it comes; the rest is kept as a tail."""

    def __init__(self, loop: Loop, stream: int, limit_bytes: int) -> None:
        self._loop, self._stream = loop, stream
        self._head_left = self._tail_bytes = limit_bytes // 2
        self._tail = bytearray()
        self._cut_bytes = 0
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)
        loop.readers[self._source] = self._read

    def write(self, data: bytes) -> None:
        if head := data[: self._head_left]:
            self._head_left -= len(head)
            self._loop.send(Kind.OUTPUT, self._stream, head)
        self._tail += data[len(head) :]
        excess = max(0, len(self._tail) - self._tail_bytes)
        self._cut_bytes += excess
        del self._tail[:excess]

    def drain(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self._read()

    def finish(self) -> None:
        mark = f"\n[{self._cut_bytes} bytes left out]\n".encode() if self._cut_bytes else b""
        if rest := mark + self._tail:
            self._loop.send(Kind.OUTPUT, self._stream, rest)

    def _read(self) -> None:
        self.write(os.read(self._source, wire.MAX_PAYLOAD))


class LiveOutput(Output):
    """For a long run: sent as it comes, up to the allowance in each period."""

    def __init__(self, loop: Loop, stream: int, limit_bytes: int) -> None:
        super().__init__(loop, stream, limit_bytes)
        self._limit_bytes, self._tail_bytes = limit_bytes, 0
        self._renewed_at = float("-inf")

    def write(self, data: bytes) -> None:
        if (now := time.monotonic()) - self._renewed_at >= wire.OUTPUT_PERIOD_SECONDS:
            self.finish()
            self._renewed_at, self._head_left, self._cut_bytes = now, self._limit_bytes, 0
        super().write(data)


class Children:
    def __init__(self, loop: Loop, output_bytes: int, *, live: bool) -> None:
        kind = LiveOutput if live else Output
        self.output = kind(loop, wire.STDOUT, output_bytes)
        self.errors = kind(loop, wire.STDERR, output_bytes)
        self.exit_code: int | None = None
        self._pid = 0
        self._signals, alarm = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        loop.readers[self._signals] = self._reap

    def start(self, command: str, environment: dict[str, str], stdin: str) -> None:
        self.exit_code = None
        self._pid = os.posix_spawn(
            "/bin/sh",
            ["/bin/sh", "-c", _PREAMBLE + command],
            environment,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, self.output.sink, 1),
                (os.POSIX_SPAWN_DUP2, self.errors.sink, 2),
            ],
            setsid=True,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT),
        )
        with suppress(OSError):  # it may have ended, or be nicer already
            os.setpriority(os.PRIO_PROCESS, self._pid, _NICENESS)

    def end_all(self) -> None:
        kill_all()
        self.output.drain()
        self.errors.drain()

    def _reap(self) -> None:
        os.read(self._signals, 4096)
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._pid:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.exit_code = code if code >= 0 else 128 - code
