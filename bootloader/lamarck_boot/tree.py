"""A set of files held in memory: how a genome travels between the store and a sandbox."""

from lamarck_boot.light import Mapping, NamedTuple


class File(NamedTuple):
    data: bytes
    executable: bool = False


# Keyed by relative POSIX path. Folders are implied.
Tree = Mapping[str, File]
