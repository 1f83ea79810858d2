"""The kill switch's marker: a file that every guard honours and that outlives any process."""

import os
from pathlib import Path


class StopMarker:
    def __init__(self, path: Path) -> None:
        self.path = path

    def engage(self, reason: str) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The name is the signal, so the stop holds from here even if the disk has no room left.
        with self.path.open("w", encoding="utf-8", errors="replace") as marker:
            marker.write(reason)
            marker.flush()
            os.fsync(marker.fileno())
        self._sync_folder()

    def release(self) -> None:
        if self.engaged():
            self.path.unlink(missing_ok=True)
            self._sync_folder()

    def engaged(self) -> bool:
        """True unless the marker is known to be absent."""
        try:
            os.lstat(self.path)
        except FileNotFoundError:
            return False
        except OSError:
            return True
        return True

    def _sync_folder(self) -> None:
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
