"""The link's format, shared by both ends.

Down the link go, unframed, the bootloader's modules, an `Order`, the genome's archive, the job's
archive and the saved /scratch. All else, in both directions, is frames.
"""

import marshal
import struct
from enum import IntEnum
from typing import NamedTuple

MARSHAL_VERSION = 4  # which every Python 3 since 3.4 reads
HEADER = struct.Struct(">BII")  # kind, stream, payload size
MAX_PAYLOAD = 64 * 1024
WINDOW = 256 * 1024  # bytes of one connection that may be in flight, each way
MAX_CONNECTIONS = 64
COUNT = struct.Struct(">I")
ENDING = struct.Struct(">BBI")  # Result, exit code, stub calls; notes follow, split by NUL
STDOUT, STDERR = 1, 2
OUTPUT_SLACK_BYTES = 256  # room for the line that marks a cut
SCRATCH_SLACK_BYTES = 16 * 1024 * 1024  # room for names in the archive of a full /scratch
EXPORT_SECONDS = 30  # how long the bootloader may go on exporting after the wall clock


class Kind(IntEnum):
    CODE = 1  # part of the bootloader's modules, compiled
    READY = 2  # confined, and waiting for an order
    STARTED = 3  # sent before any of the agent's code runs
    OUTPUT = 4
    OPEN = 5  # a new connection to the service named
    DATA = 6
    CREDIT = 7  # so many bytes were delivered, and as many more may be sent
    EOF = 8  # the harness will send no more on this connection
    CLOSE = 9
    BEGIN = 10  # a genome's archive starts; an unfinished one is forgotten
    GENOME = 11
    COMMIT = 12  # the archive is whole
    SCRATCH = 13
    DONE = 14


class Result(IntEnum):
    EXITED = 0
    TIMEOUT = 1
    DOES_NOT_FIT = 2


class Order(NamedTuple):
    """What to run. It travels only downwards, so marshal never reads an agent's bytes."""

    command: str
    wake_json: str
    wall_clock_seconds: float
    env: dict[str, str]
    token: str | None
    services: list[str]
    ca_pem: bytes | None
    selftest: bool
    export: bool
    checkpoint_seconds: float
    genome_bytes: int
    genome_files: int
    output_bytes: int
    scratch_bytes: int  # the cap; 0 when this run has no /scratch
    saved_scratch_bytes: int  # the size of the archive that follows
    # Stand-ins for cgroups, set only when limits are watched.
    watched_memory_bytes: int | None
    watched_processes: int | None

    def encode(self) -> bytes:
        return marshal.dumps(tuple(self), MARSHAL_VERSION)


def frame(kind: Kind, stream: int = 0, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, stream, len(payload)) + payload


def frames(kind: Kind, stream: int, data: bytes) -> bytes:
    """Data of any length, as frames."""
    starts = range(0, len(data), MAX_PAYLOAD)
    return b"".join(frame(kind, stream, data[at : at + MAX_PAYLOAD]) for at in starts)
