"""The colony's bare git repository. No file of an agent's is ever checked out here."""

from dataclasses import dataclass
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, Option

from lamarck_boot.tree import File, Tree


@dataclass(frozen=True)
class Origin:
    """The commit that brought in a line."""

    commit: str
    author: str


class Repository:
    """Not thread-safe: `Genomes` calls it from one thread."""

    def __init__(self, path: Path) -> None:
        # The database will name these objects, so they must be on disk before it does.
        pygit2.option(Option.ENABLE_FSYNC_GITDIR, True)
        # A quarter of a gigabyte by default, counted before parsing. A long run would fill it.
        pygit2.option(Option.SET_CACHE_MAX_SIZE, 2 * 1024 * 1024)
        self._git = pygit2.init_repository(path, bare=True)
        # A commit is on no branch until its row is stored; git must never collect it meanwhile.
        self._git.config["gc.pruneExpire"] = "never"

    def commit(self, files: Tree, parent: str | None, author: str, message: str, at: float) -> str:
        signature = pygit2.Signature(author, f"{author}@lamarck.invalid", int(at), 0)
        parents = [parent] if parent else []
        tree = self._write_tree(files)
        return str(self._git.create_commit(None, signature, signature, message, tree, parents))

    def files(self, commit: str) -> dict[str, File]:
        files = {}
        folders = [("", self._git[commit].peel(pygit2.Tree))]
        while folders:
            prefix, folder = folders.pop()
            for entry in folder:
                if isinstance(entry, pygit2.Tree):
                    folders.append((f"{prefix}{entry.name}/", entry))
                elif isinstance(entry, pygit2.Blob):
                    executable = entry.filemode == FileMode.BLOB_EXECUTABLE
                    files[f"{prefix}{entry.name}"] = File(entry.data, executable)
        return files

    def parent_of(self, commit: str) -> str | None:
        return next(map(str, self._git[commit].peel(pygit2.Commit).parent_ids), None)

    def point(self, reference: str, commit: str) -> None:
        current = self._git.references.get(reference)
        if current is None or str(current.target) != commit:
            self._git.references.create(reference, commit, force=True)
        # Or `git log` and `git clone` would find nothing.
        if self._git.head_is_unborn and reference.startswith("refs/heads/"):
            self._git.set_head(reference)

    def blame(self, commit: str, path: str) -> list[Origin]:
        """For each line of a file, where it came from."""
        origins = []
        for hunk in self._git.blame(path, newest_commit=commit):
            author = self._git[hunk.final_commit_id].peel(pygit2.Commit).author.name
            origins += [Origin(str(hunk.final_commit_id), author)] * hunk.lines_in_hunk
        return origins

    def _write_tree(self, files: Tree) -> pygit2.Oid:
        builder = self._git.TreeBuilder()
        folders: dict[str, dict[str, File]] = {}
        for path, file in files.items():
            name, slash, rest = path.partition("/")
            if slash:
                folders.setdefault(name, {})[rest] = file
            else:
                mode = FileMode.BLOB_EXECUTABLE if file.executable else FileMode.BLOB
                builder.insert(name, self._git.create_blob(file.data), mode)
        for name, inner in folders.items():
            builder.insert(name, self._write_tree(inner), FileMode.TREE)
        return builder.write()


def diff(old: Tree, new: Tree) -> str:
    """A unified diff, as git prints it."""
    patches = (
        pygit2.Patch.create_from(
            old[path].data if path in old else None,
            new[path].data if path in new else None,
            old_as_path=path,
            new_as_path=path,
        )
        for path in sorted({*old, *new})
        if old.get(path) != new.get(path)
    )
    return b"".join(patch.data for patch in patches).decode(errors="replace")
