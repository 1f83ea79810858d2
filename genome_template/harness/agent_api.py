"""Requests to the platform."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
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
def request(
    url: str, token: str, body: Json | None, timeout: float, method: str = "GET"
) -> Iterator[HTTPResponse]:
    """POST the body. With none, use `method`."""
    parts = urlsplit(url)
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(connect(parts.netloc, timeout=timeout)) as connection:
        if body is None:
            connection.request(method, target, headers=headers)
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

    def call(self, path: str, body: Json | None = None, method: str = "GET") -> Any:
        url = os.environ["LAMARCK_API"] + path
        waits = [0.1, 0.2, 0.5, 1, 2]
        while True:
            try:
                with request(url, self.token, body, 30, method) as response:
                    return json.loads(response.read() or b"null")
            except Refused as error:
                if error.status != 429 or not waits:  # a script can outrun the rate limit
                    raise
                time.sleep(waits.pop(0))

    def attempt(self, path: str, body: Json | None = None) -> Any:
        """For calls that the episode can do without: a failure is logged and gives None."""
        if "LAMARCK_API" not in os.environ:
            return None  # an exported harness runs with no platform
        try:
            return self.call(path, body)
        except (Refused, OSError, HTTPException, ValueError) as error:
            log(f"{path} failed: {error}")
            return None
