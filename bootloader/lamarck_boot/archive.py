"""Files as a stream of records, closed by a manifest: how genomes and /scratch cross the link.

Unlike a tar, a stream that was cut short cannot be mistaken for a smaller set of files.
"""

import stat
import struct
import zlib

from lamarck_boot.light import Callable, Iterable, Iterator, NamedTuple
from lamarck_boot.tree import Tree

RECORD = struct.Struct(">HHqQ")  # mode, name size, mtime in nanoseconds, data size
CHUNK_BYTES = 64 * 1024
NOTE = 1  # the mode of a record whose data says why its path was left out
_MANIFEST = 0  # the last record: its mtime is the count of records, its size their checksum


class BrokenArchive(Exception):
    pass


class Record(NamedTuple):
    name: bytes
    mode: int
    mtime_ns: int
    size: int
    chunks: Iterable[bytes]


def whole(name: bytes, mode: int, data: bytes, mtime_ns: int = 0) -> Record:
    return Record(name, mode, mtime_ns, len(data), (data,))


def pack(records: Iterable[Record]) -> Iterator[bytes]:
    count = checksum = 0
    for record in records:
        head = RECORD.pack(record.mode, len(record.name), record.mtime_ns, record.size)
        for part in ((head + record.name,), record.chunks):
            for chunk in part:
                checksum = zlib.crc32(chunk, checksum)
                yield chunk
        count += 1
    yield RECORD.pack(_MANIFEST, 0, count, checksum)


def pack_tree(tree: Tree) -> bytes:
    records = (
        whole(path.encode(), stat.S_IFREG | (0o755 if file.executable else 0o644), file.data)
        for path, file in tree.items()
    )
    return b"".join(pack(records))


def unpack(read: Callable[[int], bytes]) -> Iterator[Record]:
    """Yield each record; its chunks last until the next. Trust none until the iteration ends."""
    count = checksum = 0

    def take(size: int) -> bytes:
        nonlocal checksum
        data = read(size)
        if len(data) != size:
            raise BrokenArchive("the archive is cut short")
        checksum = zlib.crc32(data, checksum)
        return data

    def chunks(size: int) -> Iterator[bytes]:
        for at in range(0, size, CHUNK_BYTES):
            yield take(min(CHUNK_BYTES, size - at))

    while True:
        expected = (0, count, checksum)
        mode, name_size, mtime_ns, size = RECORD.unpack(take(RECORD.size))
        if mode == _MANIFEST:
            if (name_size, mtime_ns, size) != expected:
                raise BrokenArchive("the archive does not match its manifest")
            return
        record = Record(take(name_size), mode, mtime_ns, size, chunks(size))
        yield record
        for _ in record.chunks:
            pass
        count += 1
