"""Differences and line origins, cut to a size that a person can read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pygit2

MAX_FILES = 100
MAX_LINES = 3000
MAX_LINE_CHARACTERS = 1000

_LINE_KINDS: dict[str, Literal["added", "removed", "same"]] = {
    "+": "added",
    "-": "removed",
    " ": "same",
}


class DiffLine(NamedTuple):
    kind: Literal["added", "removed", "same", "gap"]
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: Literal["added", "removed", "changed"]
    binary: bool
    added: int
    removed: int
    lines: list[DiffLine]
    cut: bool


@dataclass(frozen=True)
class Span:
    """Neighbouring lines that one commit brought in."""

    first_line: int
    lines: int
    version: str
    agent: str


def compare(pairs: list[tuple[str, bytes | None, bytes | None]]) -> list[FileDiff]:
    """Each pair is a path with its old and new content. All files share MAX_LINES."""
    diffs: list[FileDiff] = []
    room = MAX_LINES
    for path, old, new in pairs:
        patch = pygit2.Patch.create_from(old, new)
        lines, cut = _lines(patch, room)
        room -= len(lines)
        _, added, removed = patch.line_stats
        diffs.append(
            FileDiff(
                path=path,
                change="added" if old is None else "removed" if new is None else "changed",
                binary=bool(patch.delta.is_binary),
                added=added,
                removed=removed,
                lines=lines,
                cut=cut,
            )
        )
    return diffs


def _lines(patch: pygit2.Patch, room: int) -> tuple[list[DiffLine], bool]:
    lines: list[DiffLine] = []
    cut = False
    for hunk in patch.hunks:
        if lines:
            lines.append(DiffLine("gap", None, None, ""))
        for line in hunk.lines:
            if len(lines) >= room:
                return lines, True
            if kind := _LINE_KINDS.get(line.origin):
                text = line.raw_content.decode(errors="replace").rstrip("\r\n")
                cut |= len(text) > MAX_LINE_CHARACTERS
                old, new = (n if n > 0 else None for n in (line.old_lineno, line.new_lineno))
                lines.append(DiffLine(kind, old, new, text[:MAX_LINE_CHARACTERS]))
    return lines, cut


def blame(repository: Path, commit: str, path: str) -> list[Span]:
    git = pygit2.Repository(repository)
    return [
        Span(
            hunk.final_start_line_number,
            hunk.lines_in_hunk,
            str(hunk.final_commit_id),
            git[hunk.final_commit_id].peel(pygit2.Commit).author.name,
        )
        for hunk in git.blame(path, newest_commit=commit)
    ]
