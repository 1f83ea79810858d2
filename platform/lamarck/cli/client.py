"""Reaches the colony's Owner API, serving it in this process when no other does."""

import gc
import http.client
import json
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from urllib.parse import quote, urlencode

from lamarck.app import lock
from lamarck.app.lock import Address, Stay
from lamarck.cli.terminal import complain
from lamarck.folder import ColonyFolder
from lamarck_ledger.errors import LamarckError, NotFound

_START_SECONDS = 120
_RETRY_SECONDS = 0.05
_SILENT_SECONDS = 5


class Client:
    def __init__(self, address: Address) -> None:
        self.address = address

    def get(self, *path: str, **query: object) -> Any:
        return self.call("GET", path, query=query)

    def post(self, *path: str, **body: object) -> Any:
        return self.call("POST", path, body=body)

    def call(
        self,
        method: str,
        path: tuple[str, ...],
        *,
        query: dict[str, object] | None = None,
        body: dict[str, object] | bytes | None = None,
    ) -> Any:
        with self.stream(method, path, query=query, body=body) as response:
            return json.loads(response.read() or "null")

    @contextmanager
    def stream(
        self,
        method: str,
        path: tuple[str, ...],
        *,
        query: dict[str, object] | None = None,
        body: dict[str, object] | bytes | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        """Each part of `path` is quoted. Values of None are left out."""
        if odd := [part for part in path if not part or "/" in part]:
            raise NotFound(
                f"Nothing is named {odd[0]!r:.80}: a name is not empty and has no slash."
            )
        target = "/api/" + "/".join(quote(part, safe="", errors="replace") for part in path)
        if query:
            target += "?" + urlencode(_given(query), doseq=True, errors="replace")
        headers = {"Authorization": f"Bearer {self.address.token}"}
        if isinstance(body, dict):
            body = json.dumps(_given(body)).encode()
            headers["Content-Type"] = "application/json"
        with closing(http.client.HTTPConnection(self.address.host, self.address.port)) as server:
            try:
                server.request(method, target, body, headers)
                response = server.getresponse()
            except (OSError, http.client.HTTPException) as error:
                raise _went_away(error) from None
            if response.status >= 400:
                raise LamarckError(json.load(response)["error"]["message"])
            try:
                yield response
            except (ConnectionResetError, http.client.HTTPException) as error:
                raise _went_away(error) from None


@contextmanager
def connect(folder: ColonyFolder, stay: Stay = Stay.RUN) -> Iterator[Client]:
    deadline = time.monotonic() + _START_SECONDS
    silent_until = time.monotonic() + _SILENT_SECONDS
    while time.monotonic() < deadline:
        with ExitStack() as visit, ExitStack() as ownership:
            visit.enter_context(lock.visiting(folder))
            if ownership.enter_context(lock.owning(folder)):
                visit.close()
                with _hosting(folder, stay, visit) as address:
                    yield Client(address)
                return
            host = lock.announced(folder)
            if host and host.stay >= stay:
                yield Client(host)
                return
        if host:
            deadline = time.monotonic() + _START_SECONDS
            if time.monotonic() > silent_until:
                complain("Waiting for another lamarck command to end.")
                silent_until = math.inf
        time.sleep(_RETRY_SECONDS)
    raise LamarckError(f"Another process holds {folder.lock} but does not serve the colony.")


@contextmanager
def _hosting(folder: ColonyFolder, stay: Stay, until_unlocked: ExitStack) -> Iterator[Address]:
    with ExitStack() as hosting:
        with loading():
            from lamarck.app.server import serving_in_a_thread

            address = hosting.enter_context(serving_in_a_thread(folder, stay))
        # Other commands may have joined meanwhile. They get to finish, except after Ctrl-C.
        try:
            yield address
        except Exception:
            until_unlocked.enter_context(lock.without_guests(folder))
            raise
        until_unlocked.enter_context(lock.without_guests(folder))


@contextmanager
def loading() -> Iterator[None]:
    """What is loaded stays to the end, and searching it for garbage takes a third of a command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _went_away(error: Exception) -> LamarckError:
    return LamarckError(f"The colony's server went away: {error}")


def _given(values: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}
