"""Finds and ends a colony's sandboxes by their label, whichever process started them.

Kept light and synchronous, for the kill switch.
"""

import contextlib
import subprocess
import time
from collections.abc import Collection

import psutil

from lamarck.sandbox.spec import NoSandbox
from lamarck_boot.seed import PYTHON_ARGUMENTS

DOCKER_LABEL = "lamarck.colony"
_GONE_SECONDS = 20
_POLL_SECONDS = 0.005


def python_arguments(colony_id: str, name: str) -> list[str]:
    """They end with the label, which so ends the command line of every process around Python."""
    return [*PYTHON_ARGUMENTS, _prefix(colony_id) + name]


def local_processes(colony_id: str) -> list[tuple[str, psutil.Process]]:
    """Each with the name of its sandbox."""
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            argv = process.cmdline()
            if argv[-3:-2] == ["-c"] and argv[-1].startswith(_prefix(colony_id)):
                found.append((argv[-1].removeprefix(_prefix(colony_id)), process))
    return found


def kill_local(colony_id: str, names: Collection[str] | None = None) -> set[str]:
    """Process 1 is among those killed, and it ends only after all the rest of its sandbox."""
    killed: set[str] = set()
    deadline = time.monotonic() + _GONE_SECONDS
    while found := [p for p in local_processes(colony_id) if names is None or p[0] in names]:
        for name, process in found:
            killed.add(name)
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                process.kill()
        for name, process in found:
            wait_until_gone(name, process, deadline)
    return killed


def wait_until_gone(name: str, process: psutil.Process, deadline: float | None = None) -> None:
    deadline = deadline or time.monotonic() + _GONE_SECONDS
    while _is_alive(process):
        if time.monotonic() > deadline:
            raise NoSandbox(f"Process {process.pid} of sandbox {name} could not be killed.")
        time.sleep(_POLL_SECONDS)


def docker(*arguments: str, timeout_seconds: float = 60) -> str:
    """The output of one Docker command."""
    try:
        done = subprocess.run(
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_seconds,
            start_new_session=True,  # a Ctrl-C must not interrupt the clean-up that it causes
        )
    except OSError as error:
        raise NoSandbox(f"the docker command cannot be run ({error.strerror})") from error
    except subprocess.TimeoutExpired as error:
        raise NoSandbox(f"Docker did not answer in {timeout_seconds:g} seconds") from error
    if done.returncode != 0:
        said = " ".join((done.stderr or done.stdout).split())[-400:]
        raise NoSandbox(f"`docker {arguments[0]}` failed: {said}")
    return done.stdout


def containers(colony_id: str) -> set[str]:
    label = f"label={DOCKER_LABEL}={colony_id}"
    listed = docker("ps", "--all", "--filter", label, "--format", "{{.Names}}", timeout_seconds=20)
    return set(listed.split())


def remove_containers(colony_id: str, names: Collection[str] | None = None) -> set[str]:
    """Only a listing proves that they are gone: `docker rm` also fails on one that is going."""
    removed: set[str] = set()
    deadline = time.monotonic() + 3 * _GONE_SECONDS
    while left := {name for name in containers(colony_id) if names is None or name in names}:
        if time.monotonic() > deadline:
            raise NoSandbox(f"Docker could not remove {', '.join(sorted(left))}.")
        removed |= left
        try:
            docker("rm", "--force", "--volumes", *left)
        except NoSandbox:
            time.sleep(0.1)
    return removed


def _prefix(colony_id: str) -> str:
    return f"lamarck-sandbox/{colony_id}/"


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
