"""Where everything lives inside a colony's folder. Light enough for every command to import."""

import os
import secrets
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lamarck_ledger.errors import NotFound


@dataclass(frozen=True)
class ColonyFolder:
    root: Path

    @classmethod
    def at(cls, path: Path) -> "ColonyFolder":
        folder = cls(path.resolve())
        if not folder.settings.exists() and not folder.state.is_dir():
            raise NotFound(
                f"{folder.root} is not a colony: it has no lamarck.yaml. "
                "Make one with `lamarck init DIR`, or point at one with `lamarck -C DIR`."
            )
        folder.state.mkdir(mode=0o700, exist_ok=True)
        # A copy or an unpacked backup may have loosened it.
        folder.state.chmod(0o700)
        if not (ignored := folder.state / ".gitignore").exists():
            # The state holds keys, and a colony may well sit inside a repository.
            ignored.write_text("*\n")
        return folder

    @property
    def settings(self) -> Path:
        return self.root / "lamarck.yaml"

    @property
    def constitution(self) -> Path:
        return self.root / "constitution.md"

    @property
    def state(self) -> Path:
        return self.root / ".lamarck"

    @property
    def database(self) -> Path:
        return self.state / "colony.db"

    @property
    def genomes(self) -> Path:
        return self.state / "genomes.git"

    @property
    def private_files(self) -> Path:
        return self.state / "private"

    @property
    def keys(self) -> Path:
        return self.state / "keys"

    @property
    def stop_marker(self) -> Path:
        return self.state / "stopped"

    @property
    def lock(self) -> Path:
        return self.state / "lock"

    @property
    def server_address(self) -> Path:
        return self.state / "server.json"

    @property
    def log(self) -> Path:
        return self.state / "lamarck.log"

    def colony_id(self) -> str:
        """Labels this colony's sandboxes, so that it never touches another colony's."""
        path = self.state / "id"
        if not path.exists():
            write_whole(path, secrets.token_hex(6).encode())
        # A copied folder is another colony, and a moved one is not.
        return f"{path.read_text().strip()}-{path.stat().st_ino}"


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file so that a crash or a full disk leaves the old content or the new."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        draft = Path(scratch, path.name)
        with draft.open("wb") as file:
            os.fchmod(file.fileno(), path.stat().st_mode if path.exists() else 0o600)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
