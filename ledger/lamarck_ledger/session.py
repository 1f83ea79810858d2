"""One open connection, with what storage functions need besides SQL."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Engine

from lamarck_ledger.errors import StorageError
from lamarck_ledger.keys import Keys, Link


class Session:
    """Transactions are begun and ended on the driver's cursor, which costs far less."""

    def __init__(self, engine: Engine, keys: Keys, clock: Callable[[], float]) -> None:
        self.keys = keys
        self.clock = clock
        self.dialect = engine.dialect.name
        self.conn = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self.conn.begin()
        self.conn.info[Session] = self
        self.cursor: Any = self.conn.connection.cursor()
        self.writing = False
        self.usable_chains: set[str] = set()
        # These three last no longer than the write lock, so no other process can outdate them.
        self.tails: dict[str, Link] = {}
        self.memo: dict[str, Any] = {}
        self.follow_ups: list[Callable[[Connection], object]] = []

    def close(self) -> None:
        # The connection may be the very thing that broke.
        with suppress(Exception):
            self.conn.invalidate()
            self.conn.close()


def session_of(conn: Connection) -> Session:
    try:
        session: Session = conn.info[Session]
    except KeyError:
        raise StorageError("This function must be called through db.read or db.write.") from None
    return session
