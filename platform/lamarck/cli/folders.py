"""Writes the files that the server sent into a folder."""

import base64
from pathlib import Path
from typing import Any

from lamarck_ledger.errors import Conflict


def require_empty(directory: Path) -> None:
    if directory.exists() and any(directory.iterdir()):
        raise Conflict(f"{directory} is not empty. Name a new folder.")


def write_files(directory: Path, files: dict[str, Any]) -> None:
    for name, file in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # Exclusive, so that two names which this file system treats as one are an error.
        with path.open("xb") as written:
            written.write(base64.b64decode(file["data"]))
        if file["executable"]:
            path.chmod(path.stat().st_mode | 0o100)
