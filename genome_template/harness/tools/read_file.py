from itertools import islice
from pathlib import Path

MAX_CHARACTERS = 10_000


def read_file(path: str, start_line: int = 1, lines: int = 300) -> str:
    """Read a text file, or list a folder."""
    if Path(path).is_dir():
        return "\n".join(sorted(each.name + "/" * each.is_dir() for each in Path(path).iterdir()))
    first = max(start_line, 1)
    shown: list[str] = []
    length = 0
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for line in islice(file, first - 1, None):
            if "\0" in line:
                raise ValueError(f"{path} is not UTF-8 text; inspect it with the shell")
            length += len(line)
            if shown and (len(shown) >= lines or length > MAX_CHARACTERS):
                return "".join(shown) + f"[There is more, from start_line={first + len(shown)}]"
            shown.append(line)
    return "".join(shown)
