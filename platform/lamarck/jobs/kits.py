"""Jobs' files, in a bare git repository, so that a hundred jobs on one project share them."""

import asyncio
import functools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lamarck.genomes import layout
from lamarck.genomes.repository import Repository
from lamarck.jobs.changes import Changes, applied
from lamarck.jobs.fields import BadJob
from lamarck.sandbox.spec import Dependencies
from lamarck_boot.tree import File, Tree
from lamarck_gateway.secrets.redaction import Redactor

MAX_KIT_BYTES = 64 * 2**20
MAX_KIT_FILES = 10_000
_NOTES = "kit.json"


@dataclass(frozen=True)
class Kit:
    files: Tree = field(default_factory=dict)
    """All that an agent is given."""
    hidden: Tree = field(default_factory=dict)
    solution: Changes = field(default_factory=dict)
    dependencies: Dependencies | None = None


class Kits:
    def __init__(self, path: Path, redactor: Callable[[], Redactor]) -> None:
        self._path = path
        self._redactor = redactor
        self._lock = threading.Lock()

    @functools.cached_property
    def _git(self) -> Repository:
        return Repository(self._path)

    def put(self, kit: Kit) -> str:
        """The same kit always has the same key. Blocks."""
        needs = kit.dependencies
        notes = {
            "deleted": sorted(path for path, file in kit.solution.items() if file is None),
            "install": needs.command if needs else None,
        }
        folders = {
            "files": kit.files,
            "hidden": kit.hidden,
            "solution": applied({}, kit.solution),
            "install": needs.files if needs else {},
        }
        tree = {f"{top}/{path}": file for top in folders for path, file in folders[top].items()}
        tree[_NOTES] = File(json.dumps(notes).encode())
        for path, file in tree.items():
            self.require_no_secret(path.removeprefix("files/"), file.data)
        with self._lock:
            return self._git.commit(tree, None, "jobs", "A job's files", 0)

    def require_no_secret(self, what: str, data: bytes) -> None:
        if self._redactor().contains_known(data):
            raise BadJob(
                f"{what} holds one of the colony's keys or secrets, which no agent may see"
            )

    async def get(self, key: str | None) -> Kit:
        return await asyncio.to_thread(self._load, key) if key else Kit()

    def _load(self, key: str) -> Kit:
        with self._lock:
            tree = self._git.files(key)
        notes = json.loads(tree[_NOTES].data)
        install = notes["install"]
        return Kit(
            layout.inside(tree, "files/"),
            layout.inside(tree, "hidden/"),
            {**dict.fromkeys(notes["deleted"]), **layout.inside(tree, "solution/")},
            Dependencies(install, layout.inside(tree, "install/")) if install else None,
        )
