"""Turns an archive from a sandbox into a genome. Every byte of it is hostile."""

import io
import re
import stat
import unicodedata
from typing import NamedTuple

from lamarck.sandbox.text import one_line
from lamarck_boot import archive
from lamarck_boot.dropped import FOR_ROOM, MAX_NOTES, Dropped
from lamarck_boot.folders import MAX_PATH_BYTES
from lamarck_boot.tree import File, Tree

_MAX_NAME_BYTES = 255
_MAX_DEPTH = 32
_MAX_REASON_BYTES = 200
# What Windows, too, would take for git's own folder.
_GIT = re.compile(r"(\.git|git~\d)[. ]*(:.*)?")


class Intake(NamedTuple):
    genome: Tree
    dropped: tuple[str, ...]

    def lacked_room(self) -> bool:
        reasons = (note.rpartition(": ")[2] for note in self.dropped)
        return any(words in reason for reason in reasons for words in FOR_ROOM)


def max_archive_bytes(max_bytes: int, max_files: int) -> int:
    """More than any archive that the bootloader would send."""
    record_bytes = archive.RECORD.size + MAX_PATH_BYTES + _MAX_NAME_BYTES + _MAX_REASON_BYTES
    return max_bytes + (max_files + MAX_NOTES + 1) * record_bytes


def admit(data: bytes, max_bytes: int, max_files: int) -> Intake:
    """Keep each file that is safe to store and to check out. Of two that clash, the first wins.

    Raises BrokenArchive unless the archive is whole and within the limits.
    """
    files: dict[str, File] = {}
    taken = _Taken()
    dropped = Dropped()
    notes: list[tuple[bytes, bytes]] = []
    stream = io.BytesIO(data)
    total_bytes = 0
    for count, record in enumerate(archive.unpack(stream.read)):
        if record.mode == archive.NOTE and len(notes) < MAX_NOTES:
            notes.append((record.name, b"".join(record.chunks)))
            continue
        total_bytes += record.size
        if count - len(notes) >= max_files or total_bytes > max_bytes:
            raise archive.BrokenArchive("the archive is past its limits")
        reason = objection(record.name) if stat.S_ISREG(record.mode) else "not a regular file"
        if reason := reason or taken.claim(record.name.decode()):
            dropped.add(record.name, reason)
        else:
            executable = bool(record.mode & stat.S_IXUSR)
            files[record.name.decode()] = File(b"".join(record.chunks), executable)
    if stream.read(1):
        raise archive.BrokenArchive("the archive goes on after its manifest")
    notes += [(path, reason.encode()) for path, reason in dropped.notes()]
    lines = (f"{one_line(p, MAX_PATH_BYTES)}: {one_line(r, _MAX_REASON_BYTES)}" for p, r in notes)
    return Intake(files, tuple(lines))


def objection(path: bytes) -> str | None:
    """Why a genome may not hold this path."""
    try:
        names = path.decode().split("/")
    except UnicodeDecodeError:
        return "the name is not UTF-8"
    if len(path) > MAX_PATH_BYTES or any(len(n) > _MAX_NAME_BYTES for n in path.split(b"/")):
        return "the name is too long"
    if len(names) > _MAX_DEPTH:
        return f"more than {_MAX_DEPTH} folders deep"
    if re.search(r"[\x00-\x1f\x7f-\x9f\\]", path.decode()):
        return "the name holds a control character or a backslash"
    for name in map(_folded, names):
        if name in ("", ".", ".."):
            return "not a path inside the genome"
        if _GIT.fullmatch(name):
            return "git's own files are not kept"
    return None


def _folded(name: str) -> str:
    """Equal for names that differ only in case or invisible characters, as on macOS."""
    if name.isascii():
        return name.lower()
    visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", visible).casefold())


class _Taken:
    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}  # of files, and of folders with a closing slash

    def claim(self, path: str) -> str | None:
        names = path.split("/")
        spellings = ["/".join(names[:depth]) + "/" for depth in range(1, len(names))] + [path]
        claims = {_folded(spelling.rstrip("/")): spelling for spelling in spellings}
        for key, spelling in claims.items():
            other = self._spellings.get(key)
            if other is not None and (other != spelling or spelling == path):
                return f"the name clashes with {other}"
        self._spellings |= claims
        return None
