"""The platform's end of the connections that cross a sandbox's link."""

import asyncio
import contextlib
import itertools
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import structlog

from lamarck.sandbox.spec import Locator, Service, Streams
from lamarck_boot import wire
from lamarck_boot.wire import Kind

log = structlog.get_logger()


class BrokenLink(Exception):
    """The sandbox sent what the bootloader never would."""


class Connections:
    """A sandbox names a service, never an address, so it reaches only those that it was given."""

    def __init__(self, link: asyncio.StreamWriter, services: Mapping[Service, Locator]) -> None:
        self._link = link
        self._services = {service.encode(): locate for service, locate in services.items()}
        self._open: dict[int, _Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._outbound = 0
        self._inbound_slots = asyncio.Semaphore(wire.MAX_CONNECTIONS)
        self._inbound_numbers = itertools.count()
        self._closed = False

    def on_frame(self, kind: int, stream: int, payload: bytes) -> None:
        if kind != Kind.OPEN:
            if connection := self._open.get(stream):  # or it has just been closed
                connection.on_frame(kind, payload)
            return
        if payload not in self._services:
            raise BrokenLink("it asked for a service that it was not given")
        taken = stream in self._open or stream >= wire.FIRST_INBOUND
        if taken or self._outbound >= wire.MAX_CONNECTIONS:
            raise BrokenLink("it opened too many connections")
        self._outbound += 1
        self._start(stream, partial(_reach, self._services[payload]))

    async def dial(self, port: int) -> Streams:
        """Connect to a port in the sandbox. Past the limit, wait for another connection to end."""
        near, far = socket.socketpair()
        with contextlib.ExitStack() as undo:
            for end in (near, far):
                undo.enter_context(end)
            await self._inbound_slots.acquire()
            if self._closed:
                self._inbound_slots.release()
                raise ConnectionRefusedError("the run is over")
            undo.pop_all()
        stream = wire.FIRST_INBOUND + next(self._inbound_numbers) % wire.FIRST_INBOUND
        self._link.write(wire.frame(Kind.OPEN, stream, wire.COUNT.pack(port)))
        self._start(stream, partial(asyncio.open_connection, sock=far))
        return await asyncio.open_connection(sock=near)

    def close(self) -> None:
        """Cut every connection, and allow no more."""
        self._closed = True
        self._services = dict.fromkeys(self._services, _nowhere)
        for connection in self._open.values():
            connection.finished.set()

    def _start(self, stream: int, reach: "_Reach") -> None:
        connection = self._open[stream] = _Connection(self._link, stream)
        task = asyncio.create_task(self._serve(stream, connection, reach))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, stream: int, connection: "_Connection", reach: "_Reach") -> None:
        carrying = asyncio.create_task(connection.carry(reach))
        try:
            await connection.finished.wait()
        finally:
            carrying.cancel()
        # The slot stays taken while the sandbox is not reading, which bounds what waits for it.
        with contextlib.suppress(OSError):
            await _send(self._link, b"")
        del self._open[stream]
        if stream < wire.FIRST_INBOUND:
            self._outbound -= 1
        else:
            self._inbound_slots.release()
        with contextlib.suppress(OSError):
            await _send(self._link, wire.frame(Kind.CLOSE, stream))


type _Reach = Callable[[], Awaitable[Streams]]


async def _reach(locate: Locator) -> Streams:
    return await asyncio.open_connection(*await locate())


async def _nowhere() -> tuple[str, int]:
    raise ConnectionRefusedError("the run is over")


async def _send(link: asyncio.StreamWriter, data: bytes) -> None:
    if link.is_closing():
        raise ConnectionResetError("the link is closed")
    link.write(data)
    await link.drain()


class _Connection:
    def __init__(self, link: asyncio.StreamWriter, stream: int) -> None:
        self.finished = asyncio.Event()
        self._link, self._stream = link, stream
        self._received = bytearray()
        self._at_eof = False
        self._arrival = asyncio.Event()
        self._their_credit = self._our_credit = wire.WINDOW
        self._credited = asyncio.Event()

    def on_frame(self, kind: int, payload: bytes) -> None:
        if kind == Kind.DATA:
            self._their_credit -= len(payload)
            if self._their_credit < 0:
                raise BrokenLink("it sent more than it had credit for")
            self._received += payload
            self._arrival.set()
        elif kind == Kind.EOF:
            self._at_eof = True
            self._arrival.set()
        elif kind == Kind.CLOSE:
            self.finished.set()
        elif len(payload) == wire.COUNT.size:
            self._our_credit += wire.COUNT.unpack(payload)[0]
            self._credited.set()
        else:
            raise BrokenLink("it sent a malformed credit")

    async def carry(self, reach: _Reach) -> None:
        try:
            reader, writer = await reach()
            upward = asyncio.create_task(self._carry_up(writer))
            try:
                await self._carry_down(reader)
            finally:
                upward.cancel()
                writer.transport.abort()
        except OSError:
            pass  # the harness sees its connection close
        except Exception:
            log.exception("sandbox.service_unavailable")
        finally:
            self.finished.set()

    async def _carry_up(self, service: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):  # a service may answer without reading to the end
            while self._received or not self._at_eof:
                await self._arrival.wait()
                self._arrival.clear()
                while data := bytes(self._received):
                    self._received.clear()
                    await _send(service, data)
                    self._their_credit += len(data)
                    credit = wire.frame(Kind.CREDIT, self._stream, wire.COUNT.pack(len(data)))
                    await _send(self._link, credit)
            if not service.is_closing():
                service.write_eof()

    async def _carry_down(self, service: asyncio.StreamReader) -> None:
        while True:
            while self._our_credit <= 0:
                self._credited.clear()
                await self._credited.wait()
            data = await service.read(min(self._our_credit, wire.MAX_PAYLOAD))
            if not data:
                return
            self._our_credit -= len(data)
            await _send(self._link, wire.frame(Kind.DATA, self._stream, data))
