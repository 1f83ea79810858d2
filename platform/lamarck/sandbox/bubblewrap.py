"""The bubblewrap driver: namespaces on this machine, with no daemon and no image."""

import asyncio
import contextlib
import os
import shlex
import shutil
import sys
from pathlib import Path

import psutil

from lamarck.sandbox import cgroups, host_view, labels
from lamarck.sandbox.cgroups import Cgroups
from lamarck.sandbox.driver import SANDBOX_UID, name_prefix, writable_folders
from lamarck.sandbox.processes import LinkedProcess
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import NoSandbox
from lamarck.sandbox.watchdog import Watchdog

# Started by root, a sandbox would be root to the host's files and exempt from process limits.
# This id has no account, and so, unlike `nobody`, no daemons that could reach into a sandbox.
_HOST_UID = 65533
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
    *("--unshare-cgroup-try", "--disable-userns", "--as-pid-1", "--die-with-parent"),
    *("--uid", str(SANDBOX_UID), "--gid", str(SANDBOX_UID), "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--clearenv"),
    *("--setenv", "PATH", "/opt/bin:/usr/local/bin:/usr/bin:/bin"),
)
_FILES = {
    "/etc/passwd": f"agent:x:{SANDBOX_UID}:{SANDBOX_UID}::/tmp/home:/bin/sh\n",
    "/etc/group": f"agent:x:{SANDBOX_UID}:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n",
}
ADVICE = (
    "It needs version 0.8 or newer and unprivileged user namespaces; on Ubuntu 24.04 and later, "
    "an AppArmor profile must allow them (see docs/sandboxes.md)"
)


class Bubblewrap:
    name = "bubblewrap"

    def __init__(
        self, settings: SandboxSettings, colony_id: str, state_dir: Path, groups: Cgroups | None
    ) -> None:
        self.limits_are_hard = groups is not None
        self.system = host_view.python_name()
        self._settings, self._colony_id, self._groups = settings, colony_id, groups
        self._argv = [*_drop_root(), _program("bwrap", "bubblewrap"), *_ISOLATION]
        self._argv += ["--proc", "/proc", "--dev", "/dev"]
        for folder, size in writable_folders(settings).items():
            self._argv += ["--size", str(size), "--tmpfs", folder]
        self._argv += host_view.arguments(state_dir)

    async def start(self, name: str) -> "_Sandbox":
        argv = list(self._argv)
        with contextlib.ExitStack() as stack:
            descriptors = []
            for path, text in _FILES.items():
                source, sink = os.pipe()
                stack.callback(os.close, source)
                os.write(sink, text.encode())
                os.close(sink)
                descriptors.append(source)
                argv += ["--perms", "0444", "--file", str(source), path]
            argv += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", host_view.PYTHON]
            argv += labels.python_arguments(self._colony_id, name)
            try:
                if self._groups:
                    doors = self._groups.create(name, self._settings)
                    join = "".join(f"echo 0 >{shlex.quote(str(door))} && " for door in doors)
                    argv = ["/bin/sh", "-c", join + 'exec "$@"', "sh", *argv]
                process = await LinkedProcess.start(argv, env={}, pass_fds=descriptors)
            except BaseException:
                await self.remove({name})
                raise
        return _Sandbox(name, process, self._settings, self._groups)

    async def names(self) -> set[str]:
        found = await asyncio.to_thread(labels.local_processes, self._colony_id)
        groups = self._groups.names(name_prefix(self._colony_id)) if self._groups else set()
        return {name for name, _ in found} | groups

    async def remove(self, names: set[str]) -> None:
        await asyncio.to_thread(labels.kill_local, self._colony_id, names)
        if self._groups:
            folders = [folder for name in names for folder in self._groups.folders(name)]
            await asyncio.to_thread(cgroups.remove, folders)


class _Sandbox:
    def __init__(
        self, name: str, process: LinkedProcess, settings: SandboxSettings, groups: Cgroups | None
    ) -> None:
        self.name, self.reader, self.writer = name, process.reader, process.writer
        self._process, self._settings, self._groups = process, settings, groups
        self._watchdog: Watchdog | None = None
        self._bootloader: psutil.Process | None = None

    def begin(self, wall_clock_seconds: float) -> None:
        if self._groups is None:
            self._watchdog = Watchdog(self._process.pid, self._settings, wall_clock_seconds)
            self._bootloader = _only_child(self._process.pid)

    async def breach(self) -> str | None:
        if self._groups and self._groups.ran_out_of_memory(self.name):
            return f"used more than {self._settings.memory_mb} MB of memory"
        return self._watchdog.breach if self._watchdog else None

    async def destroy(self) -> str:
        self._process.kill()
        self._process.cut()
        if self._watchdog:
            self._watchdog.stop()
        await self._process.wait()
        complaint = await self._process.complaint()
        if self._groups:
            await asyncio.to_thread(cgroups.remove, self._groups.folders(self.name))
        elif self._bootloader:
            # Process 1 closes its files first, then ends the others, and only then is gone.
            await asyncio.to_thread(labels.wait_until_gone, self.name, self._bootloader)
        return complaint


def _only_child(pid: int) -> psutil.Process | None:
    """psutil would read every process on the host to find it."""
    try:
        return psutil.Process(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()))
    except (OSError, ValueError, psutil.Error):
        return None


def require() -> None:
    if sys.platform != "linux":
        raise NoSandbox("it runs only on Linux")


def _drop_root() -> list[str]:
    if os.geteuid() != 0:
        return []
    ids = (f"--reuid={_HOST_UID}", f"--regid={_HOST_UID}", "--clear-groups")
    return [_program("setpriv", "util-linux"), *ids]


def _program(name: str, package: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise NoSandbox(f"{name} is not installed (sudo apt-get install {package})")
    return path
