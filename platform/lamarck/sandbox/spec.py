"""What is asked of a sandbox, and what comes back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from lamarck_boot.tree import Tree
from lamarck_ledger.errors import LamarckError

if TYPE_CHECKING:  # the kill switch imports this module, and asyncio is slow to import
    from asyncio import StreamReader, StreamWriter

type Streams = tuple[StreamReader, StreamWriter]
# Finds a service on the host. It is called for each connection, so a service may start late.
Locator = Callable[[], Awaitable[tuple[str, int]]]


class NoSandbox(LamarckError):
    """No driver works here, so no agent code may run."""


class Service(StrEnum):
    """All that a sandbox can reach."""

    MODELS = "models"
    AGENT_API = "agent_api"
    EGRESS = "egress"


@dataclass(frozen=True)
class Dependencies:
    """What fills /deps. It runs once for each image, in a /job that holds these files."""

    command: str
    files: Tree = field(default_factory=dict)


@dataclass
class Inlet:
    """A way from the platform to one loopback port in a sandbox, for as long as its run lasts."""

    port: int
    dial: Callable[[int], Awaitable[Streams]] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not 0 < self.port < 65536:
            raise ValueError(f"{self.port} is not a port.")

    async def connect(self) -> Streams:
        """Refused unless the run is going. If nothing listens there, the reader ends at once."""
        if self.dial is None:
            raise ConnectionRefusedError("the run has not started")
        return await self.dial(self.port)


@dataclass(frozen=True)
class Launch:
    run: str
    command: str  # run by `sh -c`
    genome: Tree
    wake: Mapping[str, object]  # the JSON at LAMARCK_WAKE
    wall_clock_seconds: float
    token: str | None = field(default=None, repr=False)
    services: Mapping[Service, Locator] = field(default_factory=dict)
    ca_pem: bytes | None = None
    selftest: bool = False  # serve stubs inside the sandbox; takes no token and no service
    export: bool = False  # bring /genome back
    scratch: str | None = None  # whose /scratch to use; a self-test's changes are not kept
    job_files: Tree = field(default_factory=dict)  # at /job
    env: Mapping[str, str] = field(default_factory=dict)
    keep_scratch: bool = True
    export_job: bool = False  # bring /job back
    workdir: Literal["/genome", "/job"] = "/genome"
    stdin: bytes = b""
    output_kb: int | None = None  # in place of the setting
    dependencies: Dependencies | None = None  # a copy at /deps, whose changes are never kept
    installs: bool = False  # this is the run that makes those dependencies
    inlet: Inlet | None = None
    # Gets each piece of standard output (1) and errors (2) as it comes, raw and unredacted. The
    # limit on output then holds for each minute, and the outcome keeps only the end.
    on_output: Callable[[int, bytes], None] | None = None


class Ending(StrEnum):
    EXITED = "exited"  # the command ended by itself; see the exit code
    TIMEOUT = "timeout"
    LIMIT = "limit"  # it broke a limit, or the rules of the link
    KILLED = "killed"  # by the platform or the owner
    LOST = "lost"  # the driver or the host failed, or the host slept


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    exit_code: int | None = None  # set for EXITED; 128 + N after signal N
    output: str = ""  # this and the other texts are bounded, valid UTF-8 and free of NUL
    errors: str = ""
    detail: str = ""  # why it ended as it did, in one line
    genome: Tree | None = None  # the last complete archive
    dropped: tuple[str, ...] = ()  # "PATH: reason" for what the archive leaves out
    stub_calls: int = 0  # calls to the self-test's stubs
    seconds: float = 0.0
    job_files: Tree | None = None  # /job as it was left, if asked for and within its limits
