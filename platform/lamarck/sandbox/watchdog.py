"""Watched limits, for hosts that offer no cgroups: a thread outside measures, and kills."""

import contextlib
import os
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from lamarck.sandbox.driver import writable_folders
from lamarck.sandbox.settings import MEGABYTE, SandboxSettings

_TICK_SECONDS = 0.1
_INODE_BYTES = 1024  # the kernel's memory for an empty file
_EXPORT_SECONDS = 5  # how long the bootloader is spared after a breach
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Usage(NamedTuple):
    memory_bytes: int
    processes: int
    cpu_seconds: float


def breach(usage: Usage, settings: SandboxSettings, wall_clock_seconds: float) -> str | None:
    if usage.memory_bytes > settings.memory_mb * MEGABYTE:
        return f"used more than {settings.memory_mb} MB of memory"
    if usage.processes > settings.processes:
        return f"ran more than {settings.processes} processes"
    # With a second of grace, so that one busy core meets the wall clock first.
    allowance = settings.cpus * wall_clock_seconds + 1
    if usage.cpu_seconds > allowance:
        return f"used more than {allowance:g} seconds of CPU"
    return None


class Watchdog:
    def __init__(self, bubblewrap_pid: int, settings: SandboxSettings, seconds: float) -> None:
        self.breach: str | None = None
        self._settings, self._seconds = settings, seconds
        self._outer = psutil.Process(bubblewrap_pid)
        self._stopped = threading.Event()
        self._cpu_seconds = 0.0
        threading.Thread(target=self._watch, name="sandbox-watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        # The first look waits a tick, which most short runs do not last.
        if self._stopped.wait(_TICK_SECONDS):
            return
        try:
            (bootloader,) = self._outer.children()
        except (psutil.Error, ValueError):
            return  # it has ended
        try:
            while not (found := breach(self._measure(bootloader), self._settings, self._seconds)):
                if self._stopped.wait(_TICK_SECONDS):
                    return
            self.breach = found
            self._spare_only(bootloader)
        except (OSError, psutil.Error):
            pass  # what cannot be watched may not run
        finally:
            with contextlib.suppress(psutil.Error):
                bootloader.kill()

    def _spare_only(self, bootloader: psutil.Process) -> None:
        """Left alone, the bootloader exports the genome and ends."""
        deadline = time.monotonic() + _EXPORT_SECONDS
        while time.monotonic() < deadline and not self._stopped.is_set():
            for process in bootloader.children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._stopped.wait(_TICK_SECONDS)

    def _measure(self, bootloader: psutil.Process) -> Usage:
        root = Path(f"/proc/{bootloader.pid}/root")
        file_bytes = 0
        for folder in writable_folders(self._settings):
            disk = os.statvfs(f"{root}{folder}")
            file_bytes += (disk.f_blocks - disk.f_bfree) * disk.f_frsize
            file_bytes += (disk.f_files - disk.f_ffree) * _INODE_BYTES
        processes = [path for path in (root / "proc").iterdir() if path.name.isdigit()]
        threads = ticks = 0
        resident_bytes = {}
        for process in processes:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                ticks += sum(map(int, fields[11:15]))  # its own time, and its ended children's
                threads += int(fields[17])
                resident_bytes[process] = int(fields[21]) * _PAGE_BYTES
                if fields[0] == b"Z" and int(fields[17]) > 1:
                    resident_bytes[process] = _private_bytes(process, 0)
        memory_bytes = file_bytes + sum(resident_bytes.values())
        if memory_bytes > self._settings.memory_mb * MEGABYTE:
            # The quick sum counts shared pages many times over, so look closer before killing.
            memory_bytes = file_bytes + sum(_private_bytes(*p) for p in resident_bytes.items())
        self._cpu_seconds = max(self._cpu_seconds, ticks / _TICKS_PER_SECOND)
        return Usage(memory_bytes, threads, self._cpu_seconds)


def _private_bytes(process: Path, otherwise: int) -> int:
    """Its share of the pages that no file backs. Any thread will do, and the first may be dead."""
    try:
        for thread in (process / "task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                lines = (thread / "smaps_rollup").read_text().splitlines()
                shares = [line for line in lines if line.startswith(("Pss_Anon:", "Pss_Shmem:"))]
                return sum(int(line.split()[1]) for line in shares) * 1024 or otherwise
    except (FileNotFoundError, ProcessLookupError):
        return 0
    except PermissionError:
        return otherwise
    return 0
