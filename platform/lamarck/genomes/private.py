"""`workspace/.private/`, kept out of git so that no child can read it and death can erase it."""

import io
import zipfile
from pathlib import Path

from lamarck.folder import write_whole
from lamarck_boot.tree import File, Tree

_EXECUTABLE = 0o100 << 16


class PrivateFiles:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder = folder

    def load(self, agent: str) -> Tree:
        if not self.exist(agent):
            return {}
        with zipfile.ZipFile(self._path(agent)) as archive:
            return {
                entry.filename: File(archive.read(entry), bool(entry.external_attr & _EXECUTABLE))
                for entry in archive.infolist()
            }

    def save(self, agent: str, files: Tree) -> None:
        if not files:
            self.erase(agent)
            return
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for path, file in files.items():
                entry = zipfile.ZipInfo(path)
                entry.external_attr = _EXECUTABLE * file.executable
                archive.writestr(entry, file.data)
        write_whole(self._path(agent), packed.getvalue())

    def exist(self, agent: str) -> bool:
        return self._path(agent).exists()

    def erase(self, agent: str) -> None:
        self._path(agent).unlink(missing_ok=True)

    def _path(self, agent: str) -> Path:
        return self._folder / f"{agent}.zip"
