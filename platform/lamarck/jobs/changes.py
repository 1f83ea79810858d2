"""What a run did to a job's files: the submission of a job that has a test command."""

import base64
import json
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from lamarck.genomes.repository import diff
from lamarck_boot.tree import File, Tree

type Changes = Mapping[str, File | None]
"""By path. None is a deletion."""

MAX_CHANGED_BYTES = 16 * 2**20
MAX_CHANGED_LINES = 500_000
# Never part of a job or of a diff: history, under every name that git takes for it, and caches.
_LEFT_OUT = re.compile(
    r"(^|[/\\])(\.git[. ]*(:[^/]*)?|git~1"
    r"|__pycache__|\.(pytest|mypy|ruff)_cache|\.DS_Store)(/|\\|$)",
    re.IGNORECASE,
)


def travels(path: str) -> bool:
    return not _LEFT_OUT.search(path)


def between(old: Tree, new: Tree) -> dict[str, File | None]:
    paths = sorted(filter(travels, {*old, *new}))
    return {path: new.get(path) for path in paths if old.get(path) != new.get(path)}


def applied(files: Tree, changes: Changes) -> dict[str, File]:
    """A changed path wins over a file that stands where it needs a folder, and the reverse."""
    written = {path: file for path, file in changes.items() if file}
    folders = {str(parent) for path in written for parent in PurePosixPath(path).parents}
    return {
        path: file
        for path, file in files.items()
        if path not in changes
        and path not in folders
        and not any(path[: slash.start()] in written for slash in re.finditer("/", path))
    } | written


def too_large(changes: Changes) -> bool:
    written = [file.data for file in changes.values() if file]
    lines = sum(max(data.count(b"\n"), data.count(b"\r")) for data in written)
    return sum(map(len, written)) > MAX_CHANGED_BYTES or lines > MAX_CHANGED_LINES


def as_diff(files: Tree, changes: Changes) -> str:
    return diff({path: files[path] for path in changes if path in files}, applied({}, changes))


def to_text(changes: Changes) -> str:
    return json.dumps(
        {
            path: file and [base64.b64encode(file.data).decode(), file.executable]
            for path, file in changes.items()
        }
    )


def from_text(text: str) -> Changes:
    return {
        path: File(base64.b64decode(file[0]), file[1]) if file else None
        for path, file in json.loads(text).items()
    }
