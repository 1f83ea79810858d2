"""Engages the kill switch before the command line's libraries are imported, which takes a while."""

from contextlib import suppress
from pathlib import Path

from lamarck.folder import ColonyFolder
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.errors import LamarckError


def engage_if_asked(words: list[str]) -> None:
    """Only for the plain spellings. The command itself follows, and reports any failure."""
    match words:
        case ["stop"] | ["stop", "--json"]:
            root = Path()
        case ["-C", directory, "stop"] | ["-C", directory, "stop", "--json"]:
            root = Path(directory)
        case _:
            return
    with suppress(LamarckError, OSError):
        StopMarker(ColonyFolder.at(root).stop_marker).engage("the owner")
