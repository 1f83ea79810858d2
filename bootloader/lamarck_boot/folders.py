"""Between archives and the sandbox's own folders, which the harness may have left in any state."""

import os
import stat
from itertools import islice

from lamarck_boot import archive
from lamarck_boot.archive import Record
from lamarck_boot.dropped import Dropped
from lamarck_boot.light import Collection, Iterable, Iterator, NamedTuple

MAX_PATH_BYTES = 1024
PAGE_BYTES = 4096
_MAX_HOLE_BYTES = 1024 * 1024
_FEW = 100

Listing = dict[bytes, os.stat_result]


class Rules(NamedTuple):
    max_entries: int
    max_bytes: int  # of memory pages, so that whatever is kept fits when it is put back
    max_archive_bytes: int
    # A genome holds plain files only. /scratch also keeps links, empty folders and caches.
    plain: bool


def restore(root: bytes, records: Iterable[Record]) -> set[bytes]:
    """Write records under an empty root, and return their paths."""
    paths: set[bytes] = set()
    made = {root}
    for record in records:
        if record.name.startswith(b"/") or b".." in record.name.split(b"/"):
            raise archive.BrokenArchive(f"{record.name!r} is not a relative path")
        path = root + b"/" + record.name
        folder = path if stat.S_ISDIR(record.mode) else os.path.dirname(path)
        if folder not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        if stat.S_ISLNK(record.mode):
            os.symlink(b"".join(record.chunks), path)
        elif stat.S_ISREG(record.mode):
            _write(path, record)
        paths.add(record.name)
    return paths


def _write(path: bytes, record: Record) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, record.mode & 0o777)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(record.chunks)
    except (OSError, archive.BrokenArchive):
        os.unlink(path)  # half a file would pass for a whole one
        raise
    if record.mtime_ns:
        os.utime(path, ns=(record.mtime_ns, record.mtime_ns))


def survey(
    root: bytes, rules: Rules, dropped: Dropped, known: Collection[bytes] = (), *, repair: bool
) -> Listing:
    """What an archive of root should hold. Past a limit, the known paths are the last to go.

    `repair` makes unreadable things readable, and is for when no other process is left.
    """
    found = _walk(root, rules, dropped, known, repair)
    crowd = dict.fromkeys(map(_top, found), 0)
    for path in found:
        crowd[_top(path)] += 1

    def rank(path: bytes) -> tuple[bool, int, int, int]:
        return path not in known, crowd[_top(path)], path.count(b"/"), found[path].st_size

    kept: Listing = {}
    used_bytes = archive_bytes = 0
    for path in sorted(found, key=rank):
        size = 0 if stat.S_ISDIR(found[path].st_mode) else found[path].st_size
        pages_bytes = -(-size // PAGE_BYTES) * PAGE_BYTES
        record_bytes = archive.RECORD.size + len(path) + size
        if len(kept) >= rules.max_entries:
            dropped.add(path, f"past the limit of {rules.max_entries} files")
        elif (
            used_bytes + pages_bytes > rules.max_bytes
            or archive_bytes + record_bytes > rules.max_archive_bytes
        ):
            dropped.add(path, f"past the limit of {rules.max_bytes >> 20} MB in all")
        else:
            kept[path] = found[path]
            used_bytes += pages_bytes
            archive_bytes += record_bytes
    return kept


def fingerprint(listing: Listing) -> int:
    marks = ((path, s.st_mode, s.st_size, s.st_mtime_ns) for path, s in listing.items())
    return hash(frozenset(marks))


def records(root: bytes, listing: Listing) -> Iterator[Record]:
    """Read what was listed. Raises OSError if a file has changed since."""
    for name, status in listing.items():
        path = root + b"/" + name
        if stat.S_ISREG(status.st_mode):
            mtime_ns = min(max(status.st_mtime_ns, 0), 2**63 - 1)
            yield Record(name, status.st_mode, mtime_ns, status.st_size, _read(path, status))
        else:
            target = os.readlink(path) if stat.S_ISLNK(status.st_mode) else b""
            yield archive.whole(name, status.st_mode, target)


def _read(path: bytes, listed: os.stat_result) -> Iterator[bytes]:
    # The harness may have put a link or a pipe here since the listing.
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        left = listed.st_size
        while left and (chunk := os.read(descriptor, min(left, archive.CHUNK_BYTES))):
            left -= len(chunk)
            yield chunk
        now = os.fstat(descriptor)
        if left or (now.st_ino, now.st_mtime_ns) != (listed.st_ino, listed.st_mtime_ns):
            raise OSError(f"{path!r} changed while it was read")
    finally:
        os.close(descriptor)


def _top(path: bytes) -> bytes:
    return path.partition(b"/")[0] if b"/" in path else b""


def _walk(
    root: bytes, rules: Rules, dropped: Dropped, known: Collection[bytes], repair: bool
) -> Listing:
    """Breadth first, and bounded: a million files cost no more than a few times the limit."""
    known_names = _names_by_folder(known)
    found: Listing = {}
    allowance = 4 * rules.max_entries
    folders = [b""]
    for folder in folders:  # which grows meanwhile
        if repair:
            os.chmod(root + b"/" + folder, 0o755)
        names = known_names.get(folder, set())
        # The folders that the genome came with are listed even when the allowance is spent.
        room = rules.max_entries if names else min(rules.max_entries, allowance)
        with os.scandir(root + b"/" + folder) as entries:
            listed = {entry.name for entry in islice(entries, room + 1)}
        if len(listed) > room or (allowance <= 0 and len(listed - names) > _FEW):
            dropped.add(folder.rstrip(b"/") or b".", "too many files; new ones here are left out")
            listed = {name for name in names if os.path.lexists(root + b"/" + folder + name)}
            if repair and names:
                listed |= _few_subfolders(root + b"/" + folder)
        allowance = max(0, allowance - len(listed))
        for name in listed:
            if rules.plain and name == b"__pycache__":
                continue
            path = folder + name
            status = os.lstat(root + b"/" + path)
            if reason := _objection(path, status, rules):
                dropped.add(path, reason)
                continue
            if stat.S_ISDIR(status.st_mode):
                folders.append(path + b"/")
            elif repair and stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IRUSR:
                os.chmod(root + b"/" + path, status.st_mode | stat.S_IRUSR)
            if not (rules.plain and stat.S_ISDIR(status.st_mode)):
                found[path] = status
    return found


def _few_subfolders(folder: bytes) -> set[bytes]:
    """Beside a flood of files, a new folder is likely to be real work."""
    with os.scandir(folder) as entries:
        names = (entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
        found = set(islice(names, _FEW + 1))
    return found if len(found) <= _FEW else set()


def _names_by_folder(paths: Iterable[bytes]) -> dict[bytes, set[bytes]]:
    names: dict[bytes, set[bytes]] = {}
    for path in paths:
        folder = b""
        for name in path.split(b"/"):
            names.setdefault(folder, set()).add(name)
            folder += name + b"/"
    return names


def _objection(path: bytes, status: os.stat_result, rules: Rules) -> str | None:
    if len(path) > MAX_PATH_BYTES:
        return f"a path longer than {MAX_PATH_BYTES} bytes"
    if rules.plain and os.path.basename(path) == b".git":
        return "git's own files are not kept"
    if stat.S_ISLNK(status.st_mode):
        return "a symbolic link" if rules.plain else None
    if stat.S_ISDIR(status.st_mode):
        return None
    if not stat.S_ISREG(status.st_mode):
        return "not a regular file"
    if rules.plain and status.st_size > status.st_blocks * 512 + _MAX_HOLE_BYTES:
        return "a sparse file"
    return None
