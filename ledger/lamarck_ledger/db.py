"""The database: storage functions run here, each read on a snapshot, each write all or nothing."""

import asyncio
import concurrent.futures
import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate

from sqlalchemy import Connection, Engine, MetaData, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from lamarck_ledger.errors import StorageError
from lamarck_ledger.guards import install_guards
from lamarck_ledger.keys import Keys
from lamarck_ledger.session import Session, session_of
from lamarck_ledger.writer import Call, Writer

__all__ = ["Database", "even_if_refused", "install_guards", "metadata", "now"]

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
    }
)

LOCK_TIMEOUT_SECONDS = 30
READERS = 8

_SQLITE_PRAGMAS = (
    # Halves the system calls that store a long prompt. Only a new file takes it, before WAL.
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",
    "cache_size = -8000",
    "journal_size_limit = 67108864",
)
_BEGIN_READ = {
    "sqlite": "BEGIN",
    "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
}
# One writer at a time across all processes, so a check still holds when its write lands.
_BEGIN_WRITE = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
    f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'; "
    f"SELECT pg_advisory_xact_lock({int.from_bytes(b'lamarck')})",
}


def now(conn: Connection) -> float:
    return float(session_of(conn).clock())


def even_if_refused(conn: Connection, function: Callable[[Connection], object]) -> None:
    """Runs `function` after the present write, in the same commit, even if that write raises."""
    session_of(conn).follow_ups.append(function)


class Database:
    def __init__(self, url: str, keys_dir: Path, clock: Callable[[], float] = time.time) -> None:
        self.engine = _open_engine(url)
        self.clock = clock
        self.commits = 0
        self._keys = Keys(keys_dir)
        self._closed = False
        self._idle_readers: list[Session] = []
        self._readers = concurrent.futures.ThreadPoolExecutor(READERS, "db-reader")
        self._watchers: set[asyncio.Future[None]] = set()
        self._writer = Writer(partial(self._begin, writing=True), self._announce_commit)

    async def read[**P, T](
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        self._require_open()
        job = partial(self.read_sync, function, *args, **kw)
        return await asyncio.get_running_loop().run_in_executor(self._readers, job)

    async def write[**P, T](
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        """Returns once the write is durable. Cancelling the caller does not undo it."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._writer.submit(Call(function, args, kw, future))
        return await future

    def read_sync[**P, T](
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        self._require_open()
        idle = None
        with suppress(IndexError):
            idle = self._idle_readers.pop()
        session = self._begin(idle, writing=False)
        try:
            return function(session.conn, *args, **kw)
        finally:
            try:
                # Unlike ROLLBACK, this lets psycopg keep its prepared statements.
                session.cursor.execute("COMMIT")
                self._idle_readers.append(session)
            except Exception:
                session.close()

    def write_sync[**P, T](
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        future: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._writer.submit(Call(function, args, kw, future))
        return future.result()

    async def changed(self, timeout_seconds: float, *, since: int | None = None) -> None:
        """Returns after this process's next commit, or after the timeout.

        Pass the value that `commits` had before your last read, so as to miss none in between.
        """
        watcher: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._watchers.add(watcher)
        try:
            if since is None or since == self.commits:
                await asyncio.wait([watcher], timeout=timeout_seconds)
        finally:
            self._watchers.discard(watcher)

    def create_all(self) -> None:
        """Makes the ledger's tables and those of every module imported so far."""
        for module in ("tables", "money.tables"):
            importlib.import_module(f"lamarck_ledger.{module}")
        self.write_sync(metadata.create_all)
        self.write_sync(install_guards)

    def close(self) -> None:
        self._writer.close()
        self._readers.shutdown()
        self._closed = True
        while self._idle_readers:
            self._idle_readers.pop().close()
        self.engine.dispose()

    def _require_open(self) -> None:
        if self._closed:
            raise StorageError("The database is closed.")

    def _begin(self, session: Session | None, *, writing: bool) -> Session:
        begin = (_BEGIN_WRITE if writing else _BEGIN_READ)[self.engine.dialect.name]
        if session:
            try:
                session.cursor.execute(begin)
                return session
            except Exception:  # The server may have dropped it while it was idle.
                session.close()
        try:
            session = Session(self.engine, self._keys, self.clock)
        except DBAPIError as error:
            raise StorageError(f"Cannot open {self.engine.url}: {error.orig}") from error
        try:
            if session.dialect == "sqlite" and not writing:
                session.cursor.execute("PRAGMA query_only = ON")
            session.cursor.execute(begin)
        except BaseException:
            session.close()
            raise
        return session

    def _announce_commit(self) -> None:
        self.commits += 1
        for watcher in self._watchers.copy():
            self._watchers.discard(watcher)
            with suppress(RuntimeError):  # Its loop has closed.
                watcher.get_loop().call_soon_threadsafe(watcher.set_result, None)


def _open_engine(url: str) -> Engine:
    expected = "The database URL must be sqlite:///FILE or postgresql://USER@HOST/NAME."
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        raise StorageError(expected) from None
    if address.get_backend_name() in ("postgresql", "postgres"):
        try:
            return create_engine(address.set(drivername="postgresql+psycopg"), poolclass=NullPool)
        except ImportError as error:
            raise StorageError("For PostgreSQL, install Lamarck's `postgres` extra.") from error
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise StorageError(expected)
    options = {"timeout": LOCK_TIMEOUT_SECONDS, "check_same_thread": False}
    engine = create_engine(address, poolclass=NullPool, connect_args=options)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()
