"""The platform's end of the link. Once an order is sent, all that comes up is hostile."""

import asyncio
import functools
import json
import marshal
from pathlib import Path
from typing import NamedTuple

import lamarck_boot
from lamarck.sandbox import intake
from lamarck.sandbox.connections import BrokenLink, Connections
from lamarck.sandbox.scratch import Loan
from lamarck.sandbox.settings import MEGABYTE, SandboxSettings
from lamarck.sandbox.spec import Launch
from lamarck.sandbox.text import one_line
from lamarck_boot import archive, wire
from lamarck_boot.wire import Kind, Order, Result

_CONNECTION_KINDS = (Kind.OPEN, Kind.DATA, Kind.CREDIT, Kind.EOF, Kind.CLOSE)
_FRAMES_PER_TURN = 32  # a flood must leave the event loop to everyone else
_MAX_NOTES, _MAX_NOTE_BYTES = 50, 1600


class Report(NamedTuple):
    """The bootloader's last frame."""

    result: Result
    exit_code: int
    stub_calls: int
    notes: tuple[str, ...]


@functools.cache
def bootloader_source() -> bytes:
    package = Path(lamarck_boot.__file__).parent
    modules = {}
    for path in package.rglob("*.py"):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        modules[name.removesuffix(".__init__")] = path.read_text("utf-8")
    return marshal.dumps(modules, wire.MARSHAL_VERSION)


async def read_frame(reader: asyncio.StreamReader) -> tuple[int, int, bytes]:
    kind, stream, size = wire.HEADER.unpack(await reader.readexactly(wire.HEADER.size))
    if size > wire.MAX_PAYLOAD:
        raise BrokenLink("it sent an oversized frame")
    return kind, stream, await reader.readexactly(size)


async def boot(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, code: bytes) -> bytes:
    """Load the bootloader. Returns it compiled, which is safe to reuse: no agent has run yet."""
    writer.write(code)
    compiled = bytearray()
    while (frame := await read_frame(reader))[0] == Kind.CODE:
        compiled += frame[2]
    if frame[0] != Kind.READY:
        raise BrokenLink("something other than the bootloader answered")
    return bytes(compiled) or code


def order_for(launch: Launch, settings: SandboxSettings, loan: Loan | None, hard: bool) -> Order:
    return Order(
        command=str(launch.command),
        wake_json=json.dumps(dict(launch.wake)),
        wall_clock_seconds=float(launch.wall_clock_seconds),
        env={str(name): str(value) for name, value in launch.env.items()},
        token=launch.token,
        services=[service.value for service in launch.services],
        ca_pem=launch.ca_pem,
        selftest=launch.selftest,
        export=launch.export,
        checkpoint_seconds=settings.checkpoint_seconds,
        genome_bytes=settings.genome_mb * MEGABYTE,
        genome_files=settings.genome_files,
        output_bytes=settings.output_kb * 1024,
        scratch_bytes=settings.scratch_cap_mb * MEGABYTE if loan else 0,
        saved_scratch_bytes=loan.saved_bytes if loan else 0,
        watched_memory_bytes=None if hard else settings.memory_mb * MEGABYTE,
        watched_processes=None if hard else settings.processes,
    )


class Link:
    """One run's conversation. What it has gathered stays readable however it ends."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        launch: Launch,
        order: Order,
        loan: Loan | None,
    ) -> None:
        self._reader, self._writer = reader, writer
        self._launch, self._order, self._loan = launch, order, loan
        self.connections = Connections(writer, launch.services)
        self.started_at: float | None = None  # on the event loop's clock
        self.output = {wire.STDOUT: bytearray(), wire.STDERR: bytearray()}
        self.intake: intake.Intake | None = None
        self._archive = bytearray()
        self._archives_left = order.wall_clock_seconds / order.checkpoint_seconds + 2

    async def converse(self) -> Report:
        """Raises BrokenLink, or OSError or EOFError when the link is cut."""
        try:
            await self._send_order()
            while True:
                for _ in range(_FRAMES_PER_TURN):
                    kind, stream, payload = await read_frame(self._reader)
                    if kind == Kind.DONE:
                        return _report(payload)
                    await self._on_frame(kind, stream, payload)
                await asyncio.sleep(0)
        finally:
            self.connections.close()

    async def _send_order(self) -> None:
        trees = (self._launch.genome, self._launch.job_files)
        self._writer.write(b"".join([self._order.encode(), *map(archive.pack_tree, trees)]))
        if self._loan:
            self._loan.saved.seek(0)
        while self._loan and (chunk := self._loan.saved.read(wire.WINDOW)):
            await self._writer.drain()
            self._writer.write(chunk)
            await asyncio.sleep(0)

    async def _on_frame(self, kind: int, stream: int, payload: bytes) -> None:
        order = self._order
        if kind in _CONNECTION_KINDS:
            self.connections.on_frame(kind, stream, payload)
        elif kind == Kind.STARTED and self.started_at is None:
            self.started_at = asyncio.get_running_loop().time()
        elif kind == Kind.OUTPUT and stream in self.output:
            _append(self.output[stream], payload, order.output_bytes + wire.OUTPUT_SLACK_BYTES)
        elif kind == Kind.BEGIN and order.export:
            self._archive.clear()
        elif kind == Kind.GENOME and order.export:
            limit_bytes = intake.max_archive_bytes(order.genome_bytes, order.genome_files)
            _append(self._archive, payload, limit_bytes)
        elif kind == Kind.COMMIT and order.export and self._archives_left >= 1:
            await self._commit_genome()
        elif kind == Kind.SCRATCH and self._loan and not order.selftest:
            room_bytes = order.scratch_bytes + wire.SCRATCH_SLACK_BYTES - self._loan.received_bytes
            if len(payload) > room_bytes:
                raise BrokenLink("it sent more than /scratch can hold")
            self._loan.receive(payload)
        else:
            raise BrokenLink("it sent a frame that has no place here")

    async def _commit_genome(self) -> None:
        self._archives_left -= 1
        data, self._archive = bytes(self._archive), bytearray()
        limits = self._order.genome_bytes, self._order.genome_files
        try:
            self.intake = await asyncio.to_thread(intake.admit, data, *limits)
        except archive.BrokenArchive as error:
            raise BrokenLink(str(error)) from error


def _append(buffer: bytearray, payload: bytes, limit_bytes: int) -> None:
    if len(buffer) + len(payload) > limit_bytes:
        raise BrokenLink("it sent more than its limits allow")
    buffer += payload


def _report(payload: bytes) -> Report:
    head, rest = payload[: wire.ENDING.size], payload[wire.ENDING.size :]
    if len(head) < wire.ENDING.size or head[0] not in Result:
        raise BrokenLink("its last frame was malformed")
    result, exit_code, stub_calls = wire.ENDING.unpack(head)
    notes = [one_line(note, _MAX_NOTE_BYTES) for note in rest.split(b"\0")[:_MAX_NOTES] if note]
    return Report(Result(result), exit_code, stub_calls, tuple(notes))
