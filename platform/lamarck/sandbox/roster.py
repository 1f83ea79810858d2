"""What other processes need to know about a colony's sandboxes, kept in small files.

A sandbox is started before its run is known, so its label cannot name the run.
"""

import contextlib
import os
from pathlib import Path


class Roster:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "sandboxes"
        self._runs = self._folder / "runs"
        self._halts = self._folder / "halted"
        self._docker = self._folder / "uses-docker"
        self._open = self._folder / "open"

    def create(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._runs.mkdir(exist_ok=True)

    def assign(self, sandbox: str, run: str) -> None:
        (self._runs / sandbox).write_text(run)

    def forget(self, sandbox: str) -> None:
        (self._runs / sandbox).unlink(missing_ok=True)

    def runs(self) -> dict[str, str]:
        """Each run by the name of its sandbox."""
        found = {}
        for path in self._runs.glob("*"):
            with contextlib.suppress(OSError):
                found[path.name] = path.read_text()
        return found

    def note_halt(self) -> None:
        self._halts.write_bytes(os.urandom(16))

    def last_halt(self) -> bytes:
        """Differs after each use of the kill switch."""
        try:
            return self._halts.read_bytes()
        except OSError:
            return b""

    def left_open(self) -> bool:
        """Whether a process began to run sandboxes, and has not ended them."""
        return self._open.exists()

    def note_open(self, *, is_open: bool) -> None:
        _set(self._open, is_open)

    def uses_docker(self) -> bool:
        return self._docker.exists()

    def note_docker(self, *, used: bool) -> None:
        _set(self._docker, used)


def _set(marker: Path, present: bool) -> None:
    if present:
        marker.touch()
    else:
        marker.unlink(missing_ok=True)
