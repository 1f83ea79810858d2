"""The bootloader's event loop, and its end of the link.

There is one thread, and nothing blocks: a harness that has used up every process slot, or a
platform that has stopped reading, cannot keep the wall clock from being enforced.
"""

import os
import select
import time

from lamarck_boot import wire
from lamarck_boot.light import Callable, Iterator
from lamarck_boot.wire import Kind

_DOWN, _UP = 0, 1
_READ_BYTES = 256 * 1024

Handler = Callable[[], None]


class Loop:
    def __init__(self) -> None:
        self.readers: dict[int, Handler] = {_DOWN: self._receive}
        self.writers: dict[int, Handler] = {}
        self.on_frame: Callable[[int, int, bytes], None] = lambda kind, stream, payload: None
        # Frames that are made only as fast as the link takes them.
        self.bulk: Iterator[bytes] | None = None
        self._incoming = bytearray()
        self._outgoing = bytearray()
        os.set_blocking(_DOWN, False)
        os.set_blocking(_UP, False)

    def send(self, kind: Kind, stream: int = 0, payload: bytes = b"") -> None:
        self._outgoing += (
            wire.frames(kind, stream, payload) if payload else wire.frame(kind, stream)
        )

    def flush(self, deadline: float) -> None:
        """Send everything, or give up the whole sandbox at the deadline."""
        while self._outgoing or self.bulk:
            if time.monotonic() >= deadline:
                raise SystemExit("The platform stopped reading the link.")
            self.turn(deadline)

    def turn(self, deadline: float) -> None:
        """Wait for something to happen, at most until the deadline, and handle it."""
        if self._outgoing or self.bulk:
            self.writers[_UP] = self._transmit
        else:
            self.writers.pop(_UP, None)
        poll = select.poll()
        for descriptor in self.readers.keys() | self.writers.keys():
            reading = select.POLLIN if descriptor in self.readers else 0
            poll.register(descriptor, reading | (descriptor in self.writers) * select.POLLOUT)
        wait_seconds = min(max(deadline - time.monotonic(), 0), 3600)
        for descriptor, events in poll.poll(wait_seconds * 1000):
            try:
                if events & ~select.POLLIN and descriptor in self.writers:
                    self.writers[descriptor]()
                if events & ~select.POLLOUT and descriptor in self.readers:
                    self.readers[descriptor]()
            except BlockingIOError:
                continue

    def _transmit(self) -> None:
        while self.bulk and len(self._outgoing) < wire.WINDOW:
            if (more := next(self.bulk, None)) is None:
                self.bulk = None
            else:
                self._outgoing += more
        try:
            del self._outgoing[: os.write(_UP, self._outgoing)]
        except ConnectionError:
            os._exit(0)

    def _receive(self) -> None:
        try:
            data = os.read(_DOWN, _READ_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            os._exit(0)  # the platform is gone; when process 1 ends, the kernel ends the rest
        self._incoming += data
        while len(self._incoming) >= wire.HEADER.size:
            kind, stream, size = wire.HEADER.unpack_from(self._incoming)
            end = wire.HEADER.size + size
            if len(self._incoming) < end:
                return
            payload = bytes(self._incoming[wire.HEADER.size : end])
            del self._incoming[:end]
            self.on_frame(kind, stream, payload)
