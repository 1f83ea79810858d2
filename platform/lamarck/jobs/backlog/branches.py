"""All that is written to an owner's repository: new commits, new branches, and a merge."""

import re
from collections.abc import Iterable
from pathlib import Path

import pygit2
from pygit2.enums import CheckoutStrategy, FileMode, RepositoryState

from lamarck.jobs.changes import Changes, travels
from lamarck.jobs.repositories import open_repository
from lamarck_ledger.errors import LamarckError


class Refused(LamarckError):
    """Nothing was changed."""


class Branches:
    """Blocks. Equal calls make equal commits, so a step that a crash cut short can be repeated."""

    def __init__(self, inside: Path) -> None:
        self.git = open_repository(inside)

    def commit(self, key: str) -> pygit2.Commit:
        return self.git[key].peel(pygit2.Commit)

    def tip(self, branch: str) -> str:
        if not (tip := self._tip(branch)):
            raise LamarckError(f"The repository has no branch {branch!r:.80}.")
        return tip

    def exists(self, branch: str) -> bool:
        return self._tip(branch) is not None

    def holds(self, branch: str, commit: str) -> bool:
        tip = self._tip(branch)
        return tip is not None and commit in self.git and self._within(commit, tip)

    def joined(self, commits: Iterable[str]) -> str:
        """One commit that holds them all."""
        ours, *others = commits
        for theirs in others:
            if self._within(ours, theirs):
                ours = theirs
            elif not self._within(theirs, ours):
                index = self.git.merge_commits(self.commit(ours), self.commit(theirs))
                if index.conflicts:
                    entry = next(each for each in next(iter(index.conflicts)) if each)
                    raise Refused(f"There is a conflict in {entry.path}.")
                at = max(self.commit(each).commit_time for each in (ours, theirs))
                subject = self.commit(theirs).message.partition("\n")[0]
                ours = self._store(index, [ours, theirs], "lamarck", f'Merge "{subject}"\n', at)
        return ours

    def record(self, base: str, changes: Changes, author: str, message: str, at: float) -> str:
        """New files that the repository ignores are left out."""
        index = pygit2.Index()
        index.read_tree(self.commit(base).tree)
        special = {
            str(e.path).casefold() for e in index if e.mode in (FileMode.LINK, FileMode.COMMIT)
        }
        above = {str(folder) for path in special for folder in Path(path).parents}
        for path, file in sorted(changes.items(), key=lambda change: change[1] is not None):
            places = {str(each).casefold() for each in (path, *Path(path).parents)}
            if not travels(path) or places & special or path.casefold() in above:
                raise Refused(f"It writes to {path!r:.200}, where there is a link or a submodule.")
            if file is None:
                index.remove(path)
            elif path in index or not self.git.path_is_ignored(path):
                mode = FileMode.BLOB_EXECUTABLE if file.executable else FileMode.BLOB
                index.add(pygit2.IndexEntry(path, self.git.create_blob(file.data), mode))
        return self._store(index, [base], author, message, at)

    def publish(self, title: str, commit: str) -> str:
        """Makes a branch, and never moves one that exists."""
        slug = "-".join(re.findall("[a-z0-9]+", title.lower()))[:50].rstrip("-")
        for name in (f"lamarck/{slug}", f"lamarck-{slug}-{commit[:10]}"):
            if self._tip(name) == commit:
                return name
            if self._tip(name) is None and self._tip("lamarck" if "/" in name else name) is None:
                self.git.branches.local.create(name, self.commit(commit))
                return name
        raise Refused(f"The branch {name} is taken.")

    def advance(self, branch: str, old: str, new: str) -> None:
        """Moves the branch, with any working tree that has it out, if no edit is in the way."""
        trees = self._working_trees()
        if any(tree.state() != RepositoryState.NONE for tree in trees):
            raise Refused("A merge or a rebase is under way in the repository.")
        reference = self.git.references[f"refs/heads/{branch}"]
        if str(reference.target) != old:
            raise Refused(f"{branch} moved while the checks ran.")
        deltas = self.commit(old).tree.diff_to_tree(self.commit(new).tree).deltas
        touched = {delta.new_file.path for delta in deltas}
        for tree in trees:
            if tree.references["HEAD"].target == reference.name:
                _check_out(tree, new, touched)
        reference.set_target(new, "lamarck: merge")

    def _working_trees(self) -> list[pygit2.Repository]:
        common = Path(self.git.path)
        if (common / "commondir").exists():
            common /= (common / "commondir").read_text().strip()
        main = pygit2.Repository(common.resolve())
        linked = (main.lookup_worktree(name) for name in main.list_worktrees())
        trees = [main, *(pygit2.Repository(each.path) for each in linked if not each.is_prunable)]
        return [tree for tree in trees if not tree.is_bare]

    def _tip(self, branch: str) -> str | None:
        name = f"refs/heads/{branch}"
        found = self.git.references.get(name) if pygit2.reference_is_valid_name(name) else None
        return str(found.resolve().target) if found else None

    def _within(self, commit: str, later: str) -> bool:
        return commit == later or self.git.descendant_of(later, commit)

    def _store(
        self, index: pygit2.Index, parents: list[str], author: str, message: str, at: float
    ) -> str:
        signature = pygit2.Signature(author, f"{author}@lamarck.invalid", int(at), 0)
        tree = index.write_tree(self.git)
        return str(self.git.create_commit(None, signature, signature, message, tree, parents))


def _check_out(tree: pygit2.Repository, commit: str, touched: set[str]) -> None:
    if edited := sorted(touched & tree.status().keys()):
        raise Refused(f"{edited[0]} has changes that are not committed.")
    # libgit2 would find these only after it had deleted the folder's other files.
    root = Path(tree.workdir)
    for folder in (root / path for path in touched if (root / path).is_dir()):
        for path in folder.rglob("*"):
            name = path.relative_to(root).as_posix()
            if name not in touched and (path.is_symlink() or not path.is_dir()):
                raise Refused(f"{name} is in the way.")
    if Path(tree.path, "index.lock").exists():
        raise Refused("Another git command is running in the repository.")
    careful = CheckoutStrategy.SAFE | CheckoutStrategy.DONT_OVERWRITE_IGNORED
    try:
        tree.checkout_tree(tree[commit], strategy=careful)  # type: ignore[no-untyped-call]
    except pygit2.GitError as error:
        raise Refused(f"Files in the working tree are in the way: {error}.") from None
