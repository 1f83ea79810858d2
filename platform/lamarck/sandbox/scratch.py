"""Each agent's /scratch between episodes: one file, which the platform stores and never parses.

In a sandbox /scratch is a tmpfs, so its cap is the kernel's under every driver, and any sandbox
that was started ahead can serve any agent.
"""

import asyncio
import contextlib
import hashlib
import io
import os
import tempfile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lamarck_boot import archive

DRAFT = ".draft"


class ScratchStore:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "scratch"

    def exists(self, agent: str) -> bool:
        return self._path(agent).exists()

    def remove(self, agent: str) -> None:
        """Stop the agent's runs first, or one would bring it back."""
        path = self._path(agent)
        for file in (path, *self._folder.glob(f"{path.name}*{DRAFT}")):
            file.unlink(missing_ok=True)

    def remove_drafts(self) -> None:
        for draft in self._folder.glob(f"*{DRAFT}"):
            draft.unlink(missing_ok=True)

    def lend(self, agent: str) -> "Loan":
        return Loan(self._path(agent))

    def _path(self, agent: str) -> Path:
        # Hashed, as two names may differ only in case and a file system may not.
        return self._folder / hashlib.sha256(agent.encode()).hexdigest()[:32]


class Loans(NamedTuple):
    scratch: "Loan | None" = None
    dependencies: "Loan | None" = None


class Loan:
    """One run's use of a stored folder. What was saved stands until `commit`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved: BinaryIO = path.open("rb") if path.exists() else io.BytesIO()
        self.saved_bytes = self.saved.seek(0, os.SEEK_END)
        self.saved.seek(0)
        self.received_bytes = 0
        self._draft: tuple[BinaryIO, Path] | None = None

    def receive(self, data: bytes) -> None:
        if self._draft is None:
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            descriptor, name = tempfile.mkstemp(DRAFT, self.path.name, self.path.parent)
            self._draft = os.fdopen(descriptor, "wb"), Path(name)
        self.received_bytes += len(data)
        self._draft[0].write(data)

    async def commit(self) -> None:
        if self._draft is None:
            return
        file, draft = self._draft
        if self.received_bytes <= archive.RECORD.size:  # a manifest alone
            self.path.unlink(missing_ok=True)
            return
        file.flush()
        await asyncio.to_thread(os.fsync, file.fileno())
        draft.replace(self.path)

    def close(self) -> None:
        self.saved.close()
        if self._draft:
            self._draft[1].unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # a full disk has already been reported
                self._draft[0].close()
