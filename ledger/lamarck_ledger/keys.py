"""What is kept outside the database: the key that seals each chain, and each chain's head."""

import fcntl
import hashlib
import os
import secrets
import struct
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from lamarck_ledger.errors import StorageError

_KEY_BYTES = 32
_KEY_ID_BYTES = 4
_DIGEST_BYTES = 28
_HEAD = struct.Struct(f">Q{_KEY_ID_BYTES + _DIGEST_BYTES}s")


class Link(NamedTuple):
    """A row's place in its chain."""

    id: int
    seal: bytes


START = Link(0, bytes(_KEY_ID_BYTES + _DIGEST_BYTES))


class Key:
    """Seals start with the key's fingerprint, which tells a wrong key from an edited row."""

    def __init__(self, secret: bytes) -> None:
        self._keyed = hashlib.blake2b(key=secret, digest_size=_DIGEST_BYTES)
        self._fingerprint = self._keyed.digest()[:_KEY_ID_BYTES]

    def seal(self, content: bytes) -> bytes:
        digest = self._keyed.copy()
        digest.update(content)
        return self._fingerprint + digest.digest()

    def made(self, seal: bytes) -> bool:
        return seal[:_KEY_ID_BYTES] == self._fingerprint


class Keys:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.key_path = folder / "chain.key"
        self._key: Key | None = None

    def key(self, *, create: bool = False) -> Key:
        if self._key is None:
            if create and not self.key_path.exists():
                self._write_durably(self.key_path, secrets.token_bytes(_KEY_BYTES))
            try:
                secret = self.key_path.read_bytes()
            except OSError as error:
                raise self.unusable(f"cannot be read ({error.strerror})") from error
            if len(secret) != _KEY_BYTES:
                raise self.unusable("is damaged")
            self._key = Key(secret)
        return self._key

    def unusable(self, why: str) -> StorageError:
        self._key = None
        return StorageError(
            f"The ledger's key {self.key_path} {why}. "
            "Restore that folder from the same backup as the database."
        )

    def head_path(self, chain: str) -> str:
        return f"{self.folder}/{chain}.head"

    def loss_notice(self, chain: str) -> Path:
        return self.folder / f"{chain}.head-was-lost"

    def head(self, chain: str) -> Link | None:
        """The newest row known to be committed; None when the file is missing or damaged."""
        try:
            file = os.open(self.head_path(chain), os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            if head := _read_head(file):
                return head
            # Another process may have been half-way through writing it.
            fcntl.flock(file, fcntl.LOCK_SH)
            return _read_head(file)
        finally:
            os.close(file)

    def start_head(self, chain: str, *, lost: bool) -> None:
        if lost:
            self._write_durably(self.loss_notice(chain), b"")
        self._write_durably(Path(self.head_path(chain)), _pack(START))

    def advance_head(self, chain: str, link: Link) -> None:
        """Call only after the commit: a head may lag behind the database, but never lead it."""
        file = os.open(self.head_path(chain), os.O_RDWR)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            head = _read_head(file)
            if head and head.id < link.id:
                os.pwrite(file, _pack(link), 0)
        finally:
            os.close(file)

    def _write_durably(self, path: Path, content: bytes) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _pack(link: Link) -> bytes:
    body = _HEAD.pack(*link)
    return body + zlib.crc32(body).to_bytes(4)


def _read_head(file: int) -> Link | None:
    content = os.pread(file, 2 * _HEAD.size, 0)
    if len(content) < _HEAD.size:
        return None
    link = Link(*_HEAD.unpack_from(content))
    return link if _pack(link) == content else None
