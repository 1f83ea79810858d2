"""Reads an owner's git repository through libgit2, which runs no hook, filter or other program."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from lamarck.jobs.changes import travels
from lamarck.jobs.reading import require_within_limits
from lamarck_boot.tree import File
from lamarck_ledger.errors import LamarckError


def open_repository(path: Path) -> pygit2.Repository:
    try:
        repository = pygit2.Repository(path)
    except pygit2.GitError as error:
        raise LamarckError(f"{path} is not in a git repository that can be read: {error}") from None
    if repository.head_is_unborn:
        raise LamarckError(f"The repository at {path} has no commit on its current branch.")
    return repository


@contextmanager
def needing_every_object() -> Iterator[None]:
    try:
        yield
    except (KeyError, pygit2.GitError) as error:
        raise LamarckError(
            f"A part of the repository cannot be read ({error}). "
            "If it was cloned with --filter, use a whole clone."
        ) from None


def name_of(repository: pygit2.Repository) -> str:
    return Path(repository.workdir or repository.path).name.removesuffix(".git")[:80]


def files_of(commit: pygit2.Commit) -> dict[str, File]:
    """Its plain files. Links and submodules stay behind."""
    files: dict[str, File] = {}
    size = 0
    waiting = [("", commit.tree)]
    while waiting:
        prefix, folder = waiting.pop()
        for entry in folder:
            path = f"{prefix}{entry.name}"
            if not travels(path) or entry.name in (".", "..") or "/" in str(entry.name):
                continue
            if entry.filemode == FileMode.TREE:
                waiting.append((f"{path}/", entry.peel(pygit2.Tree)))
            elif entry.filemode in (FileMode.BLOB, FileMode.BLOB_EXECUTABLE):
                blob = entry.peel(pygit2.Blob)
                size += blob.size
                require_within_limits(len(files) + 1, size)
                files[path] = File(blob.data, entry.filemode == FileMode.BLOB_EXECUTABLE)
    return dict(sorted(files.items()))
