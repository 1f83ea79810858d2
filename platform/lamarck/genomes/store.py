"""Loads and stores genomes.

A change takes three steps: `draft` writes the commit, the caller stores it with `versions.add` in
its own transaction, and `publish` moves the branch. A crash before the second leaves only an
unused commit, and one after it is mended by `restore_branches`.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lamarck.genomes import layout, versions
from lamarck.genomes.private import PrivateFiles
from lamarck.genomes.repository import Origin, Repository
from lamarck.genomes.versions import Change, Draft
from lamarck_boot.tree import Tree
from lamarck_ledger.db import Database


@dataclass(frozen=True)
class Genome:
    commit: str
    files: Tree  # Never holds the private files.


class Genomes:
    def __init__(
        self, db: Database, repository: Path, private: PrivateFiles, clock: Callable[[], float]
    ) -> None:
        self.private = private
        self._db = db
        self._git = Repository(repository)
        self._clock = clock
        self._thread = ThreadPoolExecutor(1, "genomes")

    async def head(self, agent: str) -> Genome:
        return await self.at((await self._db.read(versions.head, agent)).commit)

    async def at(self, commit: str) -> Genome:
        return Genome(commit, await self._run(self._git.files, commit))

    async def parent_of(self, commit: str) -> str | None:
        return await self._run(self._git.parent_of, commit)

    async def blame(self, commit: str, path: str) -> list[Origin]:
        return await self._run(self._git.blame, commit, path)

    async def draft(
        self,
        agent: str,
        files: Tree,
        *,
        parent: str | None,
        kind: Change,
        summary: str,
        episode: str | None = None,
    ) -> Draft:
        public = layout.without(files, layout.PRIVATE)
        commit = await self._run(self._git.commit, public, parent, agent, summary, self._clock())
        return Draft(agent, commit, kind, layout.harness_hash(public), summary, episode)

    async def publish(self, draft: Draft) -> None:
        folder = "proposals" if draft.kind is Change.PROPOSAL else "heads"
        await self._run(self._git.point, f"refs/{folder}/{draft.agent}", draft.commit)

    async def restore_branches(self) -> None:
        def restore(heads: dict[str, str]) -> None:
            for agent, commit in heads.items():
                self._git.point(f"refs/heads/{agent}", commit)

        await self._run(restore, await self._db.read(versions.heads))

    def close(self) -> None:
        self._thread.shutdown()

    async def _run[*Arguments, T](
        self, work: Callable[[*Arguments], T], *arguments: *Arguments
    ) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
