"""Hard limits for bubblewrap: a control group for each sandbox, in cgroups version 1 or 2."""

import contextlib
import errno
import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from lamarck.sandbox.settings import MEGABYTE, SandboxSettings

_CONTROLLERS = ("memory", "pids", "cpu")
_PERIOD_MICROSECONDS = 100_000
_SWAP_FILES = ("memory.memsw.limit_in_bytes", "memory.swap.max")  # absent without swap accounting
_EMPTY_SECONDS = 20


@dataclass(frozen=True)
class Cgroups:
    parents: Mapping[str, Path]  # where new groups go, by controller
    unified: bool

    def create(self, name: str, settings: SandboxSettings) -> list[Path]:
        """Make a group, and return the files to which a process writes 0 to join it."""
        folders = self.folders(name)
        for folder in folders:
            folder.mkdir()
        for file, value in self._limits(settings).items():
            path = self.parents[file.partition(".")[0]] / name / file
            if file not in _SWAP_FILES or path.exists():
                path.write_text(str(value))
        # Moving one thread spares version 1 a global lock that costs tens of milliseconds.
        return [folder / ("cgroup.procs" if self.unified else "tasks") for folder in folders]

    def ran_out_of_memory(self, name: str) -> bool:
        file = "memory.events" if self.unified else "memory.oom_control"
        try:
            lines = (self.parents["memory"] / name / file).read_text().splitlines()
        except FileNotFoundError:
            return False
        return any(line.startswith("oom_kill ") and line != "oom_kill 0" for line in lines)

    def names(self, prefix: str) -> set[str]:
        return {path.name for parent in self.parents.values() for path in parent.glob(prefix + "*")}

    def folders(self, name: str) -> list[Path]:
        return [parent / name for parent in dict.fromkeys(self.parents.values())]

    def _limits(self, settings: SandboxSettings) -> dict[str, int | str]:
        memory_bytes = settings.memory_mb * MEGABYTE
        quota = round(settings.cpus * _PERIOD_MICROSECONDS)
        if self.unified:
            return {
                "memory.max": memory_bytes,
                "memory.swap.max": 0,
                "pids.max": settings.processes,
                "cpu.max": f"{quota} {_PERIOD_MICROSECONDS}",
            }
        return {
            "memory.limit_in_bytes": memory_bytes,
            "memory.memsw.limit_in_bytes": memory_bytes,
            "pids.max": settings.processes,
            "cpu.cfs_quota_us": quota,
        }


def find(root: Path = Path("/sys/fs/cgroup"), own: str | None = None) -> Cgroups | None:
    """Where this process may make groups, if anywhere. `own` is the text of /proc/self/cgroup."""
    membership: dict[str, str] = {}
    for line in (Path("/proc/self/cgroup").read_text() if own is None else own).splitlines():
        _, controllers, path = line.split(":", 2)
        membership |= dict.fromkeys(controllers.split(","), path.lstrip("/"))
    if all(controller in membership for controller in _CONTROLLERS):
        parents = {name: (root / name / membership[name]).resolve() for name in _CONTROLLERS}
        writable = all(os.access(parent, os.W_OK) for parent in parents.values())
        return Cgroups(parents, unified=False) if writable else None
    # In version 2 a group with processes cannot have limited children, so these become siblings.
    ours = root / membership.get("", "")
    for parent in (ours, ours.parent):
        with contextlib.suppress(OSError):
            enabled = (parent / "cgroup.subtree_control").read_text().split()
            if set(_CONTROLLERS) <= set(enabled) and os.access(parent / "cgroup.procs", os.W_OK):
                return Cgroups(dict.fromkeys(_CONTROLLERS, parent), unified=True)
    return None


def remove(folders: Collection[Path]) -> None:
    """The kernel refuses while a process is left, so success also proves that none is."""
    deadline = time.monotonic() + _EMPTY_SECONDS
    for folder in folders:
        while True:
            try:
                folder.rmdir()
            except OSError as error:
                if error.errno == errno.EBUSY and time.monotonic() < deadline:
                    time.sleep(0.002)
                    continue
                if error.errno != errno.ENOENT:
                    raise
            break
