"""What is asked of a sandbox, and what comes back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from lamarck_boot.tree import Tree
from lamarck_ledger.errors import LamarckError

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
class Launch:
    run: str
    command: str  # run by `sh -c` in /genome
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
    stub_calls: int = 0  # calls to the self-test's stub models
    seconds: float = 0.0
