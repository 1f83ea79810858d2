"""Reading a job's files from the owner's disk."""

import os
import shlex
from pathlib import Path

from lamarck.jobs.changes import travels
from lamarck.jobs.checkers import tampering
from lamarck.jobs.fields import BadJob
from lamarck.jobs.kits import MAX_KIT_BYTES, MAX_KIT_FILES
from lamarck.jobs.rows import UnreadableFile
from lamarck.jobs.sources import decoded
from lamarck.sandbox import intake
from lamarck.sandbox.spec import Dependencies
from lamarck_boot import archive
from lamarck_boot.tree import File, Tree

PIP = "python3 -m pip install --quiet --no-input --retries 1 --target /deps"
_MAX_TEXT_BYTES = 4 * 2**20
_READ_BY_INSTALLERS = (
    *("*requirements*", "*constraints*.txt", "*.whl", "vendor"),
    *("package.json", "package-lock.json", "go.mod", "go.sum", "Cargo.toml", "Cargo.lock"),
)


def text_at(path: Path) -> str:
    if not path.is_file():
        raise BadJob(f"it has no {path.name}")
    if path.stat().st_size > _MAX_TEXT_BYTES:
        raise BadJob(f"its {path.name} is larger than {_MAX_TEXT_BYTES >> 20} MiB")
    try:
        return decoded(path.read_bytes())
    except UnreadableFile:
        raise BadJob(f"its {path.name} is not UTF-8 text; save it as that") from None


def tree_at(root: Path) -> dict[str, File]:
    """Empty when there is no such folder. A link could lead to the answer, so none is followed."""
    tree: dict[str, File] = {}
    size = 0
    waiting = [root] if root.exists() or root.is_symlink() else []
    while waiting:
        path = waiting.pop()
        name = path.relative_to(root).as_posix()
        if not travels(name):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            shown = path.relative_to(root.parent)
            raise BadJob(f"{shown} is a link or a special file; put a plain copy there")
        if path.is_dir():
            waiting += path.iterdir()
            continue
        size += path.stat().st_size
        require_within_limits(len(tree) + 1, size)
        tree[name] = File(path.read_bytes(), os.access(path, os.X_OK))
    return dict(sorted(tree.items()))


def require_within_limits(files: int, size: int) -> None:
    if files > MAX_KIT_FILES or size > MAX_KIT_BYTES:
        raise BadJob(f"it has more than {MAX_KIT_FILES:,} files or {MAX_KIT_BYTES >> 20} MiB")


def require_portable(files: Tree) -> None:
    """A file that could not come back from a sandbox would look as if the agent had deleted it."""
    try:
        names = archive.pack_tree(dict.fromkeys(files, File(b"")))
    except UnicodeEncodeError:
        raise BadJob("the name of one of its files is not UTF-8") from None
    if dropped := intake.admit(names, MAX_KIT_BYTES, MAX_KIT_FILES).dropped:
        raise BadJob(f"a sandbox cannot hand back {dropped[0]}")


def dependencies(install: str | None, files: Tree) -> Dependencies | None:
    """The installer sees only the files that name dependencies, so that jobs share its result."""
    if not install:
        return None
    named = {
        path: file
        for path, file in files.items()
        if tampering.matches(path, _READ_BY_INSTALLERS) or path in install.split()
    }
    return Dependencies(install, named)


def pip_install(arguments: list[str]) -> str | None:
    return f"{PIP} {shlex.join(arguments)}" if arguments else None
