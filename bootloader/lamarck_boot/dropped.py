"""The list of what was left out of an archive, kept short however much that is."""

MAX_NAMED = 200
MAX_FOLDERS = 50
MAX_NOTES = MAX_NAMED + MAX_FOLDERS + 1
# In each note that may stand for an ordinary file which there was no room for.
FOR_ROOM = ("past the limit", "left out")


class Dropped:
    """Names the first paths one by one, and counts the rest by their top folder."""

    def __init__(self) -> None:
        self._named: list[tuple[bytes, str]] = []
        self._counted: dict[bytes, int] = {}

    def add(self, path: bytes, reason: str) -> None:
        if len(self._named) < MAX_NAMED:
            self._named.append((path, reason))
            return
        folder, slash, _ = path.partition(b"/")
        if not slash or (folder not in self._counted and len(self._counted) >= MAX_FOLDERS):
            folder = b"."
        self._counted[folder] = self._counted.get(folder, 0) + 1

    def notes(self) -> list[tuple[bytes, str]]:
        counted = self._counted.items()
        return self._named + [(at, f"{n} more paths in here were left out") for at, n in counted]
