"""A table whose rows are each sealed, with a key, to the row before."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, Table, insert, select

from lamarck_ledger.errors import StorageError
from lamarck_ledger.keys import START, Key, Link
from lamarck_ledger.session import Session, session_of
from lamarck_ledger.sql import Prepared

_PAGE_ROWS = 5000


class Chain:
    def __init__(self, table: Table) -> None:
        """The table's first column is `id` and its last is `seal`."""
        self.table = table
        self.name = table.name
        self._columns = table.c.keys()
        self._insert = Prepared(insert(table).inline())
        self._newest = Prepared(
            select(table.c.id, table.c.seal).order_by(table.c.id.desc()).limit(1)
        )

    def append(self, conn: Connection, content: Sequence[Any]) -> int:
        """Adds a row holding the columns between `id` and `seal`, and returns its id."""
        session = session_of(conn)
        tail = session.tails.get(self.name) or self._find_tail(session)
        row, tail = self._following(session, tail, content)
        self._insert.run(conn, row)
        session.tails[self.name] = tail
        return tail.id

    def extend(self, conn: Connection, contents: Iterable[Sequence[Any]]) -> None:
        """Like `append` for each, but in a few long statements.

        After every guarded insert SQLite walks its journal of all the pages that the write has
        changed, so a statement for each row would take quadratic time.
        """
        session, rows = session_of(conn), []
        tail = session.tails.get(self.name) or self._find_tail(session)
        for content in contents:
            row, tail = self._following(session, tail, content)
            rows.append(row)
        if rows:
            # Only with RETURNING does SQLAlchemy put many rows in one statement.
            conn.execute(insert(self.table).returning(self.table.c.id), rows).close()
            session.tails[self.name] = tail

    def next_id(self, conn: Connection) -> int:
        session = session_of(conn)
        return (session.tails.get(self.name) or self._find_tail(session)).id + 1

    def require_usable(self, conn: Connection) -> None:
        """Raises now what `append` would raise later for a lost or wrong key."""
        session = session_of(conn)
        if self.name not in session.usable_chains:
            self._find_tail(session)
            session.usable_chains.add(self.name)

    def _find_tail(self, session: Session) -> Link:
        if not session.writing:
            raise StorageError(f"Rows can be added to {self.name} only through db.write.")
        keys = session.keys
        tail = Link(*self._newest.first(session.conn) or START)
        head = keys.head(self.name)
        if head is None:
            keys.start_head(self.name, lost=tail != START)
        elif head.id >= tail.id:
            # If rows were cut off, going on from the head leaves a gap that shows for ever.
            tail = head
        if not keys.key(create=tail == START).made(tail.seal) and tail != START:
            raise keys.unusable(f"is not the one that sealed {self.name}")
        return tail

    def _following(
        self, session: Session, tail: Link, content: Sequence[Any]
    ) -> tuple[dict[str, Any], Link]:
        row = (tail.id + 1, *content)
        seal = self._seal(session.keys.key(), tail, row)
        return dict(zip(self._columns, (*row, seal), strict=True)), Link(tail.id + 1, seal)

    def _seal(self, key: Key, previous: Link, row: Sequence[Any]) -> bytes:
        # `repr` covers only what an editor may have put in a column, such as a blob.
        return key.seal(orjson.dumps((self.name, previous.seal.hex(), row), default=repr))

    def audit(self, conn: Connection, problems: list[str]) -> Iterator[tuple[Any, ...]]:
        """Yields every row without its seal, oldest first, and notes each break in `problems`."""
        keys = session_of(conn).keys
        last = START
        for link, row in self._walk(conn, conn, START, problems):
            last = link
            yield row
        head = keys.head(self.name)
        if head is None and last != START:
            problems.append(f"{keys.head_path(self.name)} is missing or damaged")
        if (notice := keys.loss_notice(self.name)).exists():
            problems.append(
                f"the head of {self.name} was once lost, so rows cut off then would not show; "
                f"to accept that, delete {notice}"
            )
        if head is None:
            return
        # Writers may have moved the head since this snapshot began.
        with conn.engine.connect() as fresh:
            if head.id > last.id:
                for link, _ in self._walk(conn, fresh, last, problems):
                    last = link
                    if last.id >= head.id:
                        break
            stored = fresh.scalar(select(self.table.c.seal).where(self.table.c.id == head.id))
        if head.id > last.id:
            problems.append(f"{self.name} was cut short: {_rows(last.id + 1, head.id)} missing")
        elif head != START and stored != head.seal:
            problems.append(f"{self.name}: row {head.id} is not the one that was committed")

    def _walk(
        self, conn: Connection, source: Connection, last: Link, problems: list[str]
    ) -> Iterator[tuple[Link, tuple[Any, ...]]]:
        keys = session_of(conn).keys
        pages = select(self.table).order_by(self.table.c.id).limit(_PAGE_ROWS)
        page = pages if last == START else pages.where(self.table.c.id > last.id)
        while rows := source.execute(page).all():
            key = keys.key()
            for stored in rows:
                row, seal = stored[:-1], stored[-1]
                link = Link(row[0], seal if isinstance(seal, bytes) else b"")
                if link.id > last.id + 1:
                    problems.append(f"{self.name}: {_rows(last.id + 1, link.id - 1)} missing")
                elif link.seal != self._seal(key, last, row):
                    cause = "was edited or moved" if key.made(link.seal) else "has a foreign seal"
                    problems.append(f"{self.name}: row {link.id} {cause}")
                last = link
                yield link, row
            page = pages.where(self.table.c.id > last.id)


def _rows(first: int, last: int) -> str:
    return f"row {first} is" if first == last else f"rows {first} to {last} are"
