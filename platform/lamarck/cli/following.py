"""Follows long work on the server."""

import http.client
import json
from collections.abc import Callable
from typing import Any

from lamarck.cli.client import Client
from lamarck_ledger.errors import LamarckError


def follow(client: Client, path: str, body: dict[str, object], show: Callable[[Any], None]) -> Any:
    """Shows each line of progress, and returns the report."""
    with client.stream("POST", (path,), body=body) as lines:
        try:
            for line in map(json.loads, lines):
                if line["kind"] == "report":
                    return line["report"]
                if line["kind"] == "error":
                    raise LamarckError(line["text"])
                show(line)
        except (ConnectionResetError, http.client.HTTPException):
            pass
    raise LamarckError("The colony's server went away. The same command goes on from where it was.")
