"""The platform's end of the link. Once an order is sent, all that comes up is hostile."""

import asyncio
import functools
import json
import marshal
import os
import time
from pathlib import Path
from typing import NamedTuple

import lamarck_boot
from lamarck.sandbox import intake
from lamarck.sandbox.connections import BrokenLink, Connections
from lamarck.sandbox.scratch import Loans
from lamarck.sandbox.settings import MEGABYTE, SandboxSettings
from lamarck.sandbox.spec import Launch
from lamarck.sandbox.text import one_line
from lamarck_boot import archive, wire
from lamarck_boot.wire import Kind, Order, Result

_CONNECTION_KINDS = (Kind.OPEN, Kind.DATA, Kind.CREDIT, Kind.EOF, Kind.CLOSE)
_FRAMES_PER_TURN = 32  # a flood must leave the event loop to everyone else
_JOB_FILES = 100_000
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


def new_seal() -> bytes:
    return os.urandom(wire.SEAL_BYTES)


def order_for(launch: Launch, settings: SandboxSettings, loans: Loans, hard: bool) -> Order:
    scratch, dependencies = loans
    return Order(
        seal=new_seal(),
        command=str(launch.command),
        workdir=launch.workdir,
        stdin=bytes(launch.stdin),
        wake_json=json.dumps(dict(launch.wake)),
        wall_clock_seconds=float(launch.wall_clock_seconds),
        env={str(name): str(value) for name, value in launch.env.items()},
        token=launch.token,
        services=[service.value for service in launch.services],
        ca_pem=launch.ca_pem,
        selftest=launch.selftest,
        export=launch.export,
        export_job=launch.export_job,
        checkpoint_seconds=settings.checkpoint_seconds,
        genome_bytes=settings.genome_mb * MEGABYTE,
        genome_files=settings.genome_files,
        job_bytes=settings.job_mb * MEGABYTE,
        job_files=_JOB_FILES,
        output_bytes=(launch.output_kb or settings.output_kb) * 1024,
        live_output=launch.on_output is not None,
        scratch_bytes=settings.scratch_cap_mb * MEGABYTE if scratch else 0,
        saved_scratch_bytes=scratch.saved_bytes if scratch else 0,
        dependencies_bytes=settings.dependencies_mb * MEGABYTE if dependencies else 0,
        saved_dependencies_bytes=(
            dependencies.saved_bytes if dependencies and not launch.installs else 0
        ),
        installs=launch.installs,
        sends_stored=launch.keep_scratch and not launch.selftest,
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
        loans: Loans,
    ) -> None:
        self._reader, self._writer = reader, writer
        self._launch, self._order, self._loans = launch, order, loans
        self.connections = Connections(writer, launch.services)
        self.started_at: float | None = None  # on the event loop's clock
        self.output = {wire.STDOUT: bytearray(), wire.STDERR: bytearray()}
        self.intakes: dict[int, intake.Intake] = {}
        # The most bytes and files of each folder that may come back.
        self._limits = (
            {wire.GENOME: (order.genome_bytes, order.genome_files)} if order.export else {}
        )
        if order.export_job:
            self._limits[wire.JOB] = order.job_bytes, order.job_files
        self._began = time.monotonic()
        self._live_bytes = dict.fromkeys(self.output, 0)
        self._unpacking: int | None = None
        self._archive = bytearray()
        self._archives_left = order.wall_clock_seconds / order.checkpoint_seconds + 3

    async def converse(self) -> Report:
        """Raises BrokenLink, or OSError or EOFError when the link is cut."""
        try:
            await self._send_order()
            while True:
                for _ in range(_FRAMES_PER_TURN):
                    kind, stream, payload = await read_frame(self._reader)
                    if kind == Kind.DONE:
                        return _report(payload, self._order.seal)
                    await self._on_frame(kind, stream, payload)
                await asyncio.sleep(0)
        finally:
            self.connections.close()

    async def _send_order(self) -> None:
        trees = (self._launch.genome, self._launch.job_files)
        self._writer.write(b"".join([self._order.encode(), *map(archive.pack_tree, trees)]))
        for loan in filter(None, () if self._order.installs else self._loans):
            loan.saved.seek(0)
            while chunk := loan.saved.read(wire.WINDOW):
                await self._writer.drain()
                self._writer.write(chunk)
                await asyncio.sleep(0)

    async def _on_frame(self, kind: int, stream: int, payload: bytes) -> None:
        order = self._order
        loan = self._loans.dependencies if order.installs else self._loans.scratch
        if kind in _CONNECTION_KINDS:
            self.connections.on_frame(kind, stream, payload)
        elif kind == Kind.STARTED and self.started_at is None:
            self.started_at = asyncio.get_running_loop().time()
            if self._launch.inlet:
                self._launch.inlet.dial = self.connections.dial
        elif kind == Kind.OUTPUT and stream in self.output:
            self._on_output(stream, payload)
        elif kind == Kind.BEGIN and stream in self._limits:
            self._unpacking = stream
            self._archive.clear()
        elif kind == Kind.GENOME and self._unpacking is not None:
            limit_bytes = intake.max_archive_bytes(*self._limits[self._unpacking])
            _append(self._archive, payload, limit_bytes)
        elif kind == Kind.COMMIT and stream == self._unpacking and self._archives_left >= 1:
            await self._commit(stream)
        elif kind == Kind.SCRATCH and loan and order.sends_stored:
            cap_bytes = order.dependencies_bytes if order.installs else order.scratch_bytes
            if loan.received_bytes + len(payload) > cap_bytes + wire.SCRATCH_SLACK_BYTES:
                raise BrokenLink("it sent more than its folder can hold")
            loan.receive(payload)
        else:
            raise BrokenLink("it sent a frame that has no place here")

    def _on_output(self, stream: int, payload: bytes) -> None:
        kept, limit_bytes = self.output[stream], self._order.output_bytes + wire.OUTPUT_SLACK_BYTES
        if self._launch.on_output is None:
            _append(kept, payload, limit_bytes)
            return
        periods = 1 + (time.monotonic() - self._began) / wire.OUTPUT_PERIOD_SECONDS
        self._live_bytes[stream] += len(payload)
        if self._live_bytes[stream] > periods * limit_bytes:
            raise BrokenLink("it sent more than its limits allow")
        kept += payload
        del kept[:-limit_bytes]
        self._launch.on_output(stream, payload)

    async def _commit(self, stream: int) -> None:
        self._archives_left -= 1
        data, self._archive = bytes(self._archive), bytearray()
        try:
            self.intakes[stream] = await asyncio.to_thread(
                intake.admit, data, *self._limits[stream]
            )
        except archive.BrokenArchive as error:
            raise BrokenLink(str(error)) from error


def _append(buffer: bytearray, payload: bytes, limit_bytes: int) -> None:
    if len(buffer) + len(payload) > limit_bytes:
        raise BrokenLink("it sent more than its limits allow")
    buffer += payload


def _report(payload: bytes, seal: bytes) -> Report:
    head, rest = payload[: wire.ENDING.size], payload[wire.ENDING.size :]
    if len(head) < wire.ENDING.size or not head.startswith(seal) or head[len(seal)] not in Result:
        raise BrokenLink("its last frame was malformed")
    _, result, exit_code, stub_calls = wire.ENDING.unpack(head)
    notes = [one_line(note, _MAX_NOTE_BYTES) for note in rest.split(b"\0")[:_MAX_NOTES] if note]
    return Report(Result(result), exit_code, stub_calls, tuple(notes))
