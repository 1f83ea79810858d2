"""One open connection, with what storage functions need besides SQL."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine

from lamarck_ledger.errors import StorageError
from lamarck_ledger.keys import Keys, Link

type Store = Callable[[Connection, list[Any]], None]


class Mark(NamedTuple):
    """A session's state at a savepoint."""

    tails: dict[str, Link]
    deferred: int
    stored: int


class Session:
    """Transactions are begun and ended on the driver's cursor, which costs far less."""

    def __init__(self, engine: Engine, keys: Keys, clock: Callable[[], float]) -> None:
        self.keys = keys
        self.clock = clock
        self.dialect = engine.dialect.name
        self.conn = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self.conn.begin()
        _SESSIONS[self.conn] = self
        self.cursor: Any = self.conn.connection.cursor()
        self.writing = False
        self.usable_chains: set[str] = set()
        # The rest lasts no longer than the write lock, so no other process can outdate it.
        self.tails: dict[str, Link] = {}
        self.memo: dict[str, Any] = {}
        self.follow_ups: list[Callable[[Connection], object]] = []
        self._deferred: list[tuple[Store, Any]] = []
        self._stored = 0

    def start_writing(self) -> None:
        self.writing = True
        self.roll_back(Mark({}, 0, 0))

    def defer(self, store: Store, change: object) -> None:
        """Before the commit, `store` is called once with all the changes deferred to it."""
        self._deferred.append((store, change))

    def flush(self) -> None:
        changes: dict[Store, list[Any]] = {}
        for store, change in self._deferred[self._stored :]:
            changes.setdefault(store, []).append(change)
        self._stored = len(self._deferred)
        for store, its_changes in changes.items():
            store(self.conn, its_changes)

    def mark(self) -> Mark:
        return Mark(self.tails.copy(), len(self._deferred), self._stored)

    def roll_back(self, mark: Mark) -> None:
        """Forgets what a rollback has undone. Earlier changes flushed since are due again."""
        self.tails, self._stored = mark.tails, mark.stored
        del self._deferred[mark.deferred :]
        self.memo.clear()

    def close(self) -> None:
        _SESSIONS.pop(self.conn, None)
        # The connection may be the very thing that broke.
        with suppress(Exception):
            self.conn.invalidate()
            self.conn.close()


_SESSIONS: dict[Connection, Session] = {}


def session_of(conn: Connection) -> Session:
    try:
        return _SESSIONS[conn]
    except KeyError:
        raise StorageError("This function must be called through db.read or db.write.") from None
