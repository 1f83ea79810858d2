"""The folders that outlast a sandbox, on their way in and out."""

import os
from itertools import chain

from lamarck_boot import archive, folders, landlock, wire
from lamarck_boot.archive import Record
from lamarck_boot.dropped import Dropped
from lamarck_boot.light import Callable, Iterator
from lamarck_boot.wire import Kind

_ROOTS = {wire.GENOME: b"/genome", wire.JOB: b"/job"}
_SCRATCH_ENTRIES = 200_000
_SCRATCH_NOTES = 20

Read = Callable[[int], bytes]


class PlainFolder:
    """/genome or /job: plain files, which the platform parses."""

    def __init__(self, stream: int, max_files: int, max_bytes: int, read: Read) -> None:
        self._stream, self._root = stream, _ROOTS[stream]
        self._rules = folders.Rules(max_files, max_bytes, 2**63, plain=True)
        self._known = folders.restore(self._root, archive.unpack(read))
        self._checkpointed: int | None = None

    def export(self, *, last: bool) -> Iterator[bytes]:
        """Frames of an archive. If the harness changes a file meanwhile, it is not committed."""
        dropped = Dropped()
        try:
            listing = folders.survey(self._root, self._rules, dropped, self._known, repair=last)
            fingerprint = folders.fingerprint(listing)
            if not last and fingerprint == self._checkpointed:
                return
            notes = (archive.whole(at, archive.NOTE, why.encode()) for at, why in dropped.notes())
            yield wire.frame(Kind.BEGIN, self._stream)
            records = chain(folders.records(self._root, listing), notes)
            yield from _frames(Kind.GENOME, archive.pack(records))
        except OSError:
            return
        self._checkpointed = fingerprint
        yield wire.frame(Kind.COMMIT, self._stream)


class StoredFolder:
    """/scratch or /deps: anything goes, as the platform stores the archive unread."""

    def __init__(self, root: bytes, max_bytes: int, saved_bytes: int, read: Read) -> None:
        archive_bytes = max_bytes + wire.SCRATCH_SLACK_BYTES - archive.RECORD.size
        self._root = root
        self._rules = folders.Rules(_SCRATCH_ENTRIES, max_bytes, archive_bytes, plain=False)
        self._dropped = Dropped()
        self._known: set[bytes] = set()
        self._restored: int | None = folders.fingerprint({})
        if saved_bytes:
            self._restore(read, saved_bytes)

    def _restore(self, read: Read, left: int) -> None:
        def read_saved(size: int) -> bytes:
            nonlocal left
            data = read(min(size, left))
            left -= len(data)
            return data

        try:
            self._known = folders.restore(self._root, archive.unpack(read_saved))
            listing = folders.survey(self._root, self._rules, Dropped(), repair=True)
            self._restored = folders.fingerprint(listing)
        except (OSError, ValueError, archive.BrokenArchive) as error:
            # As after the owner lowers the cap. The episode still runs, with what did fit.
            self._dropped.add(b"", f"only part of it could be restored ({error})")
            self._restored = None
        while read_saved(archive.CHUNK_BYTES):
            pass

    def export(self) -> Iterator[bytes]:
        """Frames of an archive, or none when nothing has changed."""
        listing = folders.survey(self._root, self._rules, self._dropped, self._known, repair=True)
        if folders.fingerprint(listing) != self._restored:
            yield from _frames(Kind.SCRATCH, archive.pack(folders.records(self._root, listing)))

    def notes(self) -> list[bytes]:
        notes = self._dropped.notes()[:_SCRATCH_NOTES]
        return [os.path.join(self._root, at) + b": " + why.encode()[:300] for at, why in notes]


def restore_read_only(root: bytes, read: Read) -> None:
    """The modes keep honest programs from writing, and Landlock the others."""
    records = archive.unpack(read)
    folders.restore(
        root, (Record(r.name, r.mode & ~0o222, r.mtime_ns, r.size, r.chunks) for r in records)
    )
    for folder, _, _ in os.walk(root):
        os.chmod(folder, 0o555)
    landlock.freeze(root)


def _frames(kind: Kind, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Small files share a frame."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if len(pending) >= wire.MAX_PAYLOAD:
            yield wire.frame(kind, 0, bytes(pending[: wire.MAX_PAYLOAD]))
            del pending[: wire.MAX_PAYLOAD]
    yield wire.frames(kind, 0, bytes(pending))
