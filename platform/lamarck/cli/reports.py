"""A search's progress and its report page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from lamarck.cli.client import Client
from lamarck.cli.terminal import complain, say
from lamarck.folder import write_whole


def progress(as_json: bool) -> Callable[[Any], None]:
    """With --json, standard output holds only the result."""
    return lambda line: (complain if as_json else say)(line["text"])


def save_report(client: Client, path: Path, as_json: bool) -> None:
    write_whole(path, client.get("report", "page")["html"].encode())
    (complain if as_json else say)(f"The full report is in {path}.")
