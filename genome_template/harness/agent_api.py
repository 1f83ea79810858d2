"""Requests to the platform."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

from text import log
from wake import Json


class Refused(Exception):
    """The platform or the provider answered with an error status."""

    def __init__(self, status: int, message: str, retry_seconds: float = 0) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status
        self.retry_seconds = retry_seconds


@contextmanager
def request(url: str, token: str, body: Json | None, timeout: float) -> Iterator[HTTPResponse]:
    """POST the body, or GET when there is none."""
    parts = urlsplit(url)
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with closing(HTTPConnection(parts.netloc, timeout=timeout)) as connection:
        if body is None:
            connection.request("GET", target, headers=headers)
        else:
            data = json.dumps(body, ensure_ascii=False).encode("utf-8", "replace")
            connection.request("POST", target, data, headers)
        response = connection.getresponse()
        if response.status >= 300:
            wait = response.getheader("Retry-After", "")
            message = response.read(2000).decode("utf-8", "replace")
            raise Refused(response.status, message, int(wait) if wait.isdecimal() else 0)
        yield response


class AgentApi:
    def __init__(self, token: str) -> None:
        self.token = token

    def call(self, path: str, body: Json | None = None) -> Any:
        with request(os.environ["LAMARCK_API"] + path, self.token, body, timeout=30) as response:
            return json.loads(response.read() or b"null")

    def attempt(self, path: str, body: Json | None = None) -> Any:
        """For calls that the episode can do without: a failure is logged and gives None."""
        try:
            return self.call(path, body)
        except (Refused, OSError, HTTPException, ValueError) as error:
            log(f"{path} failed: {error}")
            return None
