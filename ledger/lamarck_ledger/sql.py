"""SQL that means the same on SQLite and PostgreSQL, and a cheap way to run it."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    ColumnElement,
    Connection,
    Integer,
    String,
    Table,
    cast,
    func,
)
from sqlalchemy.dialects import sqlite

from lamarck_ledger.session import session_of

MAX_PAGE = 10_000

# SQLite makes only a plain INTEGER key the row's own id.
RowId = BigInteger().with_variant(Integer(), "sqlite")
# Sorts by code point on both databases, so that a prefix is a range.
SortedText = String().with_variant(String(collation="C"), "postgresql")


class Prepared:
    """A Core statement, compiled once and run straight on the driver's cursor.

    Name each value with `bindparam`. Nothing is converted on the way: pass and expect int, float,
    str, bytes and None (SQLite returns a bool as 0 or 1). Rows are plain tuples, Python-side
    column defaults do not apply, and errors are the driver's own. For a statement that differs
    by database, pass a function of the dialect's name.
    """

    def __init__(self, statement: ClauseElement | Callable[[str], ClauseElement]) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def run(self, conn: Connection, values: Mapping[str, Any] = {}) -> int:
        """Returns the number of rows changed."""
        changed: int = self._execute(conn, values).rowcount
        return changed

    def all(self, conn: Connection, values: Mapping[str, Any] = {}) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self._execute(conn, values).fetchall()
        return rows

    def first(self, conn: Connection, values: Mapping[str, Any] = {}) -> tuple[Any, ...] | None:
        rows = self._execute(conn, values).fetchall()
        return rows[0] if rows else None

    def _execute(self, conn: Connection, values: Mapping[str, Any]) -> Any:
        session = session_of(conn)
        text, constants = self._compiled.get(session.dialect) or self._compile(conn)
        return session.cursor.execute(text, {**constants, **values} if constants else values)

    def _compile(self, conn: Connection) -> tuple[str, dict[str, Any]]:
        name = conn.dialect.name
        source = self._statement
        statement = source if isinstance(source, ClauseElement) else source(name)
        dialect = sqlite.dialect(paramstyle="named") if name == "sqlite" else conn.dialect
        compiled: Any = statement.compile(dialect=dialect)
        constants = {
            label: bound.effective_value
            for bound, label in compiled.bind_names.items()
            if not bound.required
        }
        self._compiled[name] = (str(compiled), constants)
        return self._compiled[name]


def upsert(dialect: str, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_update`, `on_conflict_do_nothing` and `excluded`."""
    if dialect == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def total(column: ColumnElement[Any]) -> ColumnElement[int]:
    """SUM as an int: 0 for no rows, and not PostgreSQL's Decimal."""
    return cast(func.coalesce(func.sum(column), 0), BigInteger)


def clamp_id(number: int) -> int:
    """An id or cursor from outside, kept within what a database column can be compared with."""
    return max(0, min(number, 2**63 - 1))


def page_size(limit: int) -> int:
    """SQLite would read a negative limit as no limit."""
    return max(0, min(limit, MAX_PAGE))


def storable(text: str, max_characters: int) -> str:
    """Text cut to length, without the NUL and lone surrogates that a database refuses."""
    return text[:max_characters].encode(errors="replace").decode().replace("\0", "\ufffd")
