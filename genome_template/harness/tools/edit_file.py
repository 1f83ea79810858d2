from pathlib import Path

from editing import replace_once


def edit_file(path: str, old: str, new: str) -> str:
    """Replace the one place in a file that matches `old`."""
    file = Path(path)
    file.write_bytes(replace_once(file.read_bytes().decode(), old, new).encode())
    return "Edited."
