"""Installed dependencies: an archive for each recipe, which is stored and never parsed."""

import hashlib
from pathlib import Path

from lamarck.sandbox.scratch import DRAFT, Loan
from lamarck.sandbox.spec import Dependencies
from lamarck_boot import archive

KEPT = 32  # the rest, used longest ago, are installed again when they are next needed


class DependencyStore:
    def __init__(self, state_dir: Path, system: str) -> None:
        self._folder, self._system = state_dir / "dependencies", system

    def key(self, recipe: Dependencies) -> str:
        digest = hashlib.sha256(repr((self._system, recipe.command)).encode())
        digest.update(archive.pack_tree(dict(sorted(recipe.files.items()))))
        return digest.hexdigest()[:32]

    def has(self, recipe: Dependencies) -> bool:
        return (self._folder / self.key(recipe)).exists()

    def lend(self, recipe: Dependencies) -> Loan:
        loan = Loan(self._folder / self.key(recipe))
        if loan.saved_bytes:
            loan.path.touch()
        return loan

    async def keep(self, loan: Loan) -> None:
        await loan.commit()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        loan.path.touch()  # a recipe that installs nothing is done too
        others = [p for p in self._folder.iterdir() if p.suffix != DRAFT and p != loan.path]
        for path in sorted(others, key=lambda path: -path.stat().st_mtime_ns)[KEPT - 1 :]:
            path.unlink()

    def remove_drafts(self) -> None:
        for draft in self._folder.glob(f"*{DRAFT}"):
            draft.unlink(missing_ok=True)
