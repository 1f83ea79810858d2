"""What a driver must do. Every driver is held to tests/platform/sandbox/test_conformance.py.

A driver starts Python, with `labels.python_arguments`, as process 1 of a sandbox that has no
network, no capabilities, a read-only root and a tmpfs for each of `writable_folders`. All else is
the bootloader's work, and is the same everywhere.
"""

import asyncio
import hashlib
from typing import Protocol

from lamarck.sandbox.settings import MEGABYTE, SandboxSettings

SANDBOX_UID = 65534
_SHARED_MEMORY_MB = 64


class Sandbox(Protocol):
    name: str
    # The link: the standard input and output of process 1.
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def begin(self, wall_clock_seconds: float) -> None:
        """An order is about to be sent."""

    async def breach(self) -> str | None:
        """Asked after a process was killed: the limit that explains it, if one does."""

    async def destroy(self) -> str:
        """Return once nothing is left, with what the driver printed. Raise if something is."""


class Driver(Protocol):
    name: str
    limits_are_hard: bool
    system: str  # differs when what was installed for one sandbox may not suit another

    async def start(self, name: str) -> Sandbox: ...

    async def names(self) -> set[str]:
        """This colony's sandboxes, whichever process started them."""

    async def remove(self, names: set[str]) -> None:
        """Return once they are gone, whichever process started them."""


def name_prefix(colony_id: str) -> str:
    """How the names of a colony's sandboxes start; fit for a container or a control group."""
    return f"lamarck-{hashlib.sha256(colony_id.encode()).hexdigest()[:12]}-"


def writable_folders(settings: SandboxSettings) -> dict[str, int]:
    """Their sizes in bytes."""
    megabytes = {
        # The platform adds to a genome between episodes, and that must still fit.
        "/genome": 2 * settings.genome_mb,
        "/job": settings.job_mb,
        "/deps": settings.dependencies_mb,
        "/tmp": settings.tmp_mb,
        "/dev/shm": min(settings.tmp_mb, _SHARED_MEMORY_MB),
        "/scratch": settings.scratch_cap_mb,
    }
    return {path: size * MEGABYTE for path, size in megabytes.items() if size}
