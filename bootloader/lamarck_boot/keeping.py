"""The two folders that outlast a sandbox: /genome and /scratch, on their way in and out."""

import os
from collections.abc import Callable, Iterator
from itertools import chain

from lamarck_boot import archive, folders, wire
from lamarck_boot.dropped import Dropped
from lamarck_boot.wire import Kind, Order

_GENOME, _SCRATCH = b"/genome", b"/scratch"
_SCRATCH_ENTRIES = 200_000
_SCRATCH_NOTES = 20

Read = Callable[[int], bytes]


class Genome:
    def __init__(self, order: Order, read: Read) -> None:
        self._rules = folders.Rules(order.genome_files, order.genome_bytes, 2**63, plain=True)
        self._known = folders.restore(_GENOME, archive.unpack(read))
        self._checkpointed: int | None = None

    def export(self, *, last: bool) -> Iterator[bytes]:
        """Frames of an archive. If the harness changes a file meanwhile, it is not committed."""
        dropped = Dropped()
        try:
            listing = folders.survey(_GENOME, self._rules, dropped, self._known, repair=last)
            fingerprint = folders.fingerprint(listing)
            if not last and fingerprint == self._checkpointed:
                return
            notes = (archive.whole(at, archive.NOTE, why.encode()) for at, why in dropped.notes())
            yield wire.frame(Kind.BEGIN)
            records = chain(folders.records(_GENOME, listing), notes)
            yield from _frames(Kind.GENOME, archive.pack(records))
        except OSError:
            return
        self._checkpointed = fingerprint
        yield wire.frame(Kind.COMMIT)


class Scratch:
    def __init__(self, order: Order, read: Read) -> None:
        archive_bytes = order.scratch_bytes + wire.SCRATCH_SLACK_BYTES - archive.RECORD.size
        self._rules = folders.Rules(_SCRATCH_ENTRIES, order.scratch_bytes, archive_bytes, False)
        self._dropped = Dropped()
        self._known: set[bytes] = set()
        self._restored: int | None = folders.fingerprint({})
        if order.saved_scratch_bytes:
            self._restore(read, order.saved_scratch_bytes)

    def _restore(self, read: Read, left: int) -> None:
        def read_saved(size: int) -> bytes:
            nonlocal left
            data = read(min(size, left))
            left -= len(data)
            return data

        try:
            self._known = folders.restore(_SCRATCH, archive.unpack(read_saved))
            listing = folders.survey(_SCRATCH, self._rules, Dropped(), repair=True)
            self._restored = folders.fingerprint(listing)
        except (OSError, ValueError, archive.BrokenArchive) as error:
            # As after the owner lowers the cap. The episode still runs, with what did fit.
            self._dropped.add(b"", f"only part of it could be restored ({error})")
            self._restored = None
        while read_saved(archive.CHUNK_BYTES):
            pass

    def export(self) -> Iterator[bytes]:
        """Frames of an archive, or none when nothing has changed."""
        listing = folders.survey(_SCRATCH, self._rules, self._dropped, self._known, repair=True)
        if folders.fingerprint(listing) != self._restored:
            yield from _frames(Kind.SCRATCH, archive.pack(folders.records(_SCRATCH, listing)))

    def notes(self) -> list[bytes]:
        notes = self._dropped.notes()[:_SCRATCH_NOTES]
        return [os.path.join(_SCRATCH, at) + b": " + why.encode()[:300] for at, why in notes]


def _frames(kind: Kind, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Small files share a frame."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if len(pending) >= wire.MAX_PAYLOAD:
            yield wire.frame(kind, 0, bytes(pending[: wire.MAX_PAYLOAD]))
            del pending[: wire.MAX_PAYLOAD]
    yield wire.frames(kind, 0, bytes(pending))
