"""The link's format, shared by both ends.

Down the link go, unframed, the bootloader's modules, an `Order`, the genome's archive, the job's
archive, the saved /scratch and the saved /deps. All else, in both directions, is frames.
"""

import marshal
import struct

from lamarck_boot.light import IntEnum, NamedTuple

MARSHAL_VERSION = 4  # which every Python 3 since 3.4 reads
HEADER = struct.Struct(">BII")  # kind, stream, payload size
MAX_PAYLOAD = 64 * 1024
WINDOW = 256 * 1024  # bytes of one connection that may be in flight, each way
MAX_CONNECTIONS = 64  # each way
FIRST_INBOUND = 1 << 31  # the platform numbers its own connections from here
COUNT = struct.Struct(">I")
SEAL_BYTES = 16
# The order's seal, Result, exit code, stub calls; notes follow, split by NUL. The seal comes first,
# so that no bytes put ahead of the frame can pair it with another exit code.
ENDING = struct.Struct(f">{SEAL_BYTES}sBBI")
STDOUT, STDERR = 1, 2
GENOME, JOB = 0, 1  # the stream of an archive's frames
OUTPUT_PERIOD_SECONDS = 60  # live output gets its allowance afresh so often
OUTPUT_SLACK_BYTES = 256  # room for the line that marks a cut
SCRATCH_SLACK_BYTES = 16 * 1024 * 1024  # room for names in the archive of a full /scratch
EXPORT_SECONDS = 30  # how long the bootloader may go on exporting after the wall clock


class Kind(IntEnum):
    CODE = 1  # part of the bootloader's modules, compiled
    READY = 2  # confined, and waiting for an order
    STARTED = 3  # sent before any of the agent's code runs
    OUTPUT = 4
    OPEN = 5  # a new connection: upwards to the service named, downwards to a port
    DATA = 6
    CREDIT = 7  # so many bytes were delivered, and as many more may be sent
    EOF = 8  # the harness will send no more on this connection
    CLOSE = 9
    BEGIN = 10  # an archive of /genome or /job starts; an unfinished one is forgotten
    GENOME = 11
    COMMIT = 12  # the archive is whole
    SCRATCH = 13  # part of the archive of /scratch, or of /deps after an installation
    DONE = 14


class Result(IntEnum):
    EXITED = 0
    TIMEOUT = 1
    DOES_NOT_FIT = 2


class Order(NamedTuple):
    """What to run. It travels only downwards, so marshal never reads an agent's bytes."""

    # Only the bootloader knows it. Under gVisor a harness can write to the link through /proc.
    seal: bytes
    command: str
    workdir: str
    stdin: bytes
    wake_json: str
    wall_clock_seconds: float
    env: dict[str, str]
    token: str | None
    services: list[str]
    ca_pem: bytes | None
    selftest: bool
    export: bool
    export_job: bool
    checkpoint_seconds: float
    genome_bytes: int
    genome_files: int
    job_bytes: int
    job_files: int
    output_bytes: int
    live_output: bool
    scratch_bytes: int  # the cap; 0 when this run has no /scratch
    saved_scratch_bytes: int  # the size of the archive that follows
    dependencies_bytes: int  # likewise for /deps
    saved_dependencies_bytes: int
    installs: bool  # the command fills /deps
    sends_stored: bool  # send up /scratch, or /deps after an installation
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
