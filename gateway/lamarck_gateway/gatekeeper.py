"""Admits a token to an endpoint, and tells whoever is using a permit when it stops being valid."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa
import structlog

from lamarck_gateway import permits
from lamarck_gateway.permits import Endpoint, Permit
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

POLL_SECONDS = 0.025
_REMEMBERED_PERMITS = 1024

log = structlog.get_logger()


class Denied(LamarckError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


type Listener = Callable[[Denied], object]


def _stopped() -> Denied:
    return Denied(403, "The owner has stopped the colony. `lamarck start` releases it.")


def _no_permit() -> Denied:
    return Denied(401, "This token is unknown, or its run has ended.")


class Gatekeeper:
    def __init__(self, db: Database, stop: StopMarker) -> None:
        self._db = db
        self._stop = stop
        self._remembered: dict[str, Permit] = {}
        self._watches: dict[object, tuple[str, Listener]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._watching = False

    async def admit(self, token: str, endpoint: Endpoint) -> Permit:
        """The token's permit as the database has it now. Raises Denied."""
        self._check_stop()
        permit = await self._db.read(permits.find, token)
        if permit is None:
            raise _no_permit()
        if endpoint not in permit.endpoints:
            raise Denied(403, f"This run's permit does not cover the {endpoint} endpoint.")
        return permit

    async def identify(self, token: str, endpoint: Endpoint) -> Permit:
        """Like `admit`, from memory, for a caller that calls `confirm` before it acts."""
        key = permits.hash_token(token)
        permit = self._remembered.get(key)
        if permit is None or endpoint not in permit.endpoints:
            permit = await self.admit(token, endpoint)
            if len(self._remembered) >= _REMEMBERED_PERMITS:
                self._remembered.clear()
            self._remembered[key] = permit
        return permit

    def confirm(self, conn: sa.Connection, permit: Permit) -> None:
        """Raise Denied unless the permit stands, inside the transaction that relies on it."""
        self._check_stop()
        if not permits.is_live(conn, permit.id):
            raise _no_permit()

    @contextmanager
    def watch(self, permit: Permit, listener: Listener) -> Iterator[None]:
        """Call `listener` once if the permit ends or the stop engages while the block runs."""
        key = object()
        self._watches[key] = (permit.id, listener)
        if not self._watching:
            self._watching = True
            # The marker has a loop of its own, so that a stalled database cannot delay a stop.
            task = asyncio.create_task(self._watch_marker())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        try:
            yield
        finally:
            self._watches.pop(key, None)

    def _check_stop(self) -> None:
        if self._stop.engaged():
            raise _stopped()

    async def _watch_marker(self) -> None:
        checking: asyncio.Task[None] | None = None
        try:
            while True:
                # Only a use that lasts a whole tick is worth a read: it was admitted just before.
                earlier = set(self._watches)
                await asyncio.sleep(POLL_SECONDS)
                if not self._watches:
                    return
                if self._stop.engaged():
                    self._tell(list(self._watches), _stopped)
                elif (checking is None or checking.done()) and not earlier.isdisjoint(
                    self._watches
                ):
                    checking = asyncio.create_task(self._check_permits())
        finally:
            self._watching = False
            if checking is not None:
                checking.cancel()

    async def _check_permits(self) -> None:
        watched = {key: permit_id for key, (permit_id, _) in self._watches.items()}
        try:
            live = await self._db.read(permits.live_among, set(watched.values()))
        except Exception:
            log.exception("permits could not be checked, so their calls are cut")
            live = set()
        self._tell([key for key, permit_id in watched.items() if permit_id not in live], _no_permit)

    def _tell(self, keys: list[object], reason: Callable[[], Denied]) -> None:
        for key in keys:
            if watch := self._watches.pop(key, None):
                try:
                    watch[1](reason())
                except Exception:
                    log.exception("a permit's listener failed")
