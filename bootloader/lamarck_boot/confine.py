"""Puts the bootloader out of the harness's reach, and takes away what neither of them needs."""

import ctypes
import os
import resource
import struct

from lamarck_boot import seccomp
from lamarck_boot.light import signal
from lamarck_boot.wire import Order

_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 4, 22, 38
_FILTER_MODE = 2
_LIBC = ctypes.CDLL(None, use_errno=True)
_OPEN_FILES = 4096
_UNTOUCHED_BYTES = 1 << 30  # thread stacks and the like: reserved, but hardly used


def protect() -> None:
    """Run before reporting ready, so a host that cannot confine is found before any order."""
    # Process 1 ignores its neighbours' signals, and kill(-1) from it ends only this sandbox.
    if os.getpid() != 1 or os.getuid() == 0:
        raise SystemExit("The bootloader must be a sandbox's first process, and not root.")
    if os.uname().machine not in seccomp.MACHINES:
        raise SystemExit(f"There is no system call filter for {os.uname().machine}.")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(_SET_DUMPABLE, 0)  # closes /proc/1: its memory, its environment and the link
    _prctl(_SET_NO_NEW_PRIVS, 1)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_NOFILE, _OPEN_FILES)
    _filter(watched=False)
    os.umask(0o022)


def stand_in_for_cgroups(order: Order) -> None:
    if order.watched_processes is not None:
        _limit(resource.RLIMIT_NPROC, order.watched_processes)
    if order.watched_memory_bytes is not None:
        _limit(resource.RLIMIT_DATA, order.watched_memory_bytes + _UNTOUCHED_BYTES)
        _filter(watched=True)


def _limit(which: int, value: int) -> None:
    _, ceiling = resource.getrlimit(which)
    if ceiling != resource.RLIM_INFINITY:
        value = min(value, ceiling)
    resource.setrlimit(which, (value, value))


def _filter(*, watched: bool) -> None:
    program = seccomp.program(os.uname().machine, watched=watched)
    steps = ctypes.create_string_buffer(program)
    count = len(program) // seccomp.INSTRUCTION.size
    header = ctypes.create_string_buffer(struct.pack("HP", count, ctypes.addressof(steps)))
    _prctl(_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(header))


def _prctl(option: int, first: int, second: int = 0) -> None:
    arguments = [ctypes.c_ulong(value) for value in (first, second, 0, 0)]
    if _LIBC.prctl(option, *arguments) != 0:
        raise SystemExit(f"prctl({option}) failed: {os.strerror(ctypes.get_errno())}")
