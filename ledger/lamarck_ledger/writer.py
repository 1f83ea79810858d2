"""The one writing thread: calls that queue up during a commit share the next one."""

import asyncio
import concurrent.futures
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import structlog
from sqlalchemy import Connection

from lamarck_ledger.errors import StorageError
from lamarck_ledger.session import Session

log = structlog.get_logger()

MAX_BATCH = 256


@dataclass(slots=True)
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    future: asyncio.Future[Any] | concurrent.futures.Future[Any]
    result: Any = None
    error: BaseException | None = None

    def answer(self) -> None:
        if self.future.done():
            return
        if self.error is None:
            self.future.set_result(self.result)
        else:
            self.future.set_exception(self.error)


class Writer:
    def __init__(
        self, begin: Callable[[Session | None], Session], committed: Callable[[], None]
    ) -> None:
        """`begin` takes the write lock, on the session given or on a new one."""
        self._begin = begin
        self._committed = committed
        self._session: Session | None = None
        self._queue: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._admission = threading.Lock()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="db-writer", daemon=True)

    def submit(self, call: Call) -> None:
        if threading.get_ident() == self._thread.ident:
            raise StorageError("A write cannot wait for another write: pass `conn` on instead.")
        with self._admission:
            if self._closed:
                raise StorageError("The database is closed.")
            if self._thread.ident is None:
                self._thread.start()
            self._queue.put(call)

    def close(self) -> None:
        """Finishes the calls already queued."""
        with self._admission:
            self._closed = True
            self._queue.put(None)
        if self._thread.ident is not None:
            self._thread.join()

    def _serve(self) -> None:
        while True:
            waiting = [self._queue.get()]
            while len(waiting) < MAX_BATCH and not self._queue.empty():
                waiting.append(self._queue.get())
            if batch := [call for call in waiting if call]:
                self._commit(batch)
                _answer(batch)
            if len(batch) < len(waiting):
                return self._disconnect()

    def _commit(self, batch: list[Call]) -> None:
        try:
            session = self._session = self._begin(self._session)
            session.start_writing()
            for call in batch:
                call.result, call.error = _attempt(session, call.function, call.args, call.kwargs)
                while session.follow_ups:
                    if error := _attempt(session, session.follow_ups.pop(0), (), {})[1]:
                        log.error("follow-up write failed", error=repr(error))
            session.flush()
            session.cursor.execute("COMMIT")
        except Exception as error:
            self._disconnect()
            for call in batch:
                call.error = StorageError(f"The database could not be written: {error}")
                call.error.__cause__ = error
            return
        for chain, tail in session.tails.items():
            try:
                session.keys.advance_head(chain, tail)
            except OSError as error:
                log.error("chain head not saved", chain=chain, error=str(error))
        self._committed()

    def _disconnect(self) -> None:
        if self._session:
            self._session.close()
            self._session = None


def _attempt(
    session: Session,
    function: Callable[[Connection], Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> tuple[Any, BaseException | None]:
    execute = session.cursor.execute
    mark = session.mark()
    execute("SAVEPOINT one_call")
    try:
        result = function(session.conn, *args, **kwargs)
        execute("RELEASE one_call")
    except BaseException as error:
        try:
            execute("ROLLBACK TO one_call")
        except Exception:
            # The whole transaction is lost, as on a full disk. The first error says why.
            raise StorageError(str(error)) from error
        execute("RELEASE one_call")
        session.roll_back(mark)
        return None, error
    return result, None


def _answer(batch: list[Call]) -> None:
    """Wakes each event loop once, however many of its calls were in the batch."""
    by_loop: dict[asyncio.AbstractEventLoop, list[Call]] = {}
    for call in batch:
        if isinstance(call.future, asyncio.Future):
            by_loop.setdefault(call.future.get_loop(), []).append(call)
        else:
            call.answer()
    for loop, calls in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(_answer_each, calls)


def _answer_each(calls: list[Call]) -> None:
    for call in calls:
        call.answer()
