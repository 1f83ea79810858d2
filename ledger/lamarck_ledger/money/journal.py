"""Entries, and the only functions that add them."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, literal_column, select

from lamarck_ledger.chain import Chain
from lamarck_ledger.dollars import MAX_DOLLARS, NANOS_PER_DOLLAR
from lamarck_ledger.errors import Conflict, LamarckError
from lamarck_ledger.money.tables import accounts, entries, holds
from lamarck_ledger.sql import Prepared, upsert

MAX_NANOS = MAX_DOLLARS * NANOS_PER_DOLLAR


class Kind(StrEnum):
    FUNDING = "funding"
    SEED = "seed"
    GRANT = "grant"
    ESCROW = "escrow"
    RELEASE = "release"
    BOUNTY = "bounty"
    BIRTH = "birth"
    GIFT = "gift"
    RENT = "rent"
    LEVY = "levy"
    ESTATE = "estate"
    PAYMENT = "payment"
    MODEL = "model"


EARNINGS = frozenset({Kind.BOUNTY, Kind.PAYMENT})


class Entry(NamedTuple):
    """The fields from `run` on describe a model call, which is dated by its hold."""

    id: int
    at: float
    key: str
    kind: Kind
    source: str
    target: str
    amount: int
    agent: str | None = None
    lineage: str | None = None
    memo: str = ""
    run: str | None = None
    model: str | None = None
    permits: str = ""
    held: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class KeyReused(Conflict):
    def __init__(self, key: str) -> None:
        super().__init__(f"The ledger key {key!r:.100} was already used for something else.")


class InvalidEntry(LamarckError):
    """An amount or a route that the ledger never accepts."""


chain = Chain(entries)

ENTRY_COLUMNS = [entries.c[name] for name in Entry._fields]


def _move_balances(dialect: str) -> Any:
    zero: Any = literal_column("0")
    debit: dict[str, Any] = {"name": bindparam("source"), "balance": bindparam("debit")}
    credit: dict[str, Any] = {"name": bindparam("target"), "balance": bindparam("credit")}
    rows = upsert(dialect, accounts).values(
        [
            debit | {"earned": zero, "rent": bindparam("rent")},
            credit | {"earned": bindparam("earned"), "rent": zero},
        ]
    )
    added = {name: accounts.c[name] + rows.excluded[name] for name in ("balance", "earned", "rent")}
    return rows.on_conflict_do_update(index_elements=["name"], set_=added)


_MOVE = Prepared(_move_balances)
_FIND = Prepared(select(*ENTRY_COLUMNS).where(entries.c.key == bindparam("key")))
_IS_HELD = Prepared(select(holds.c.key).where(holds.c.key == bindparam("key")))


def post(conn: Connection, entry: Entry) -> int:
    """Appends the entry under the next id, which it returns, and moves both balances."""
    entry_id = chain.append(conn, entry[1:])
    _move(conn, entry)
    return entry_id


def post_all(conn: Connection, batch: Sequence[Entry]) -> None:
    """Like `post` for each, and far quicker for thousands."""
    # Balances come first, while SQLite's journal of this write is still short.
    for entry in batch:
        _move(conn, entry)
    chain.extend(conn, (entry[1:] for entry in batch))


def _move(conn: Connection, entry: Entry) -> None:
    moved = {
        "source": entry.source,
        "target": entry.target,
        "debit": -entry.amount,
        "credit": entry.amount,
        "earned": entry.amount if entry.kind in EARNINGS else 0,
        "rent": entry.amount if entry.kind is Kind.RENT else 0,
    }
    _MOVE.run(conn, moved)


def find(conn: Connection, key: str) -> Entry | None:
    row = _FIND.first(conn, {"key": key})
    return read_entry(row) if row else None


def is_held(conn: Connection, key: str) -> bool:
    return _IS_HELD.first(conn, {"key": key}) is not None


def read_entry(row: Any) -> Entry:
    return Entry._make((*row[:3], Kind(row[3]), *row[4:]))


def check_amount(amount: int) -> None:
    if type(amount) is not int or not 0 <= amount <= MAX_NANOS:
        raise InvalidEntry(
            f"{amount!r:.40} is not a whole number of nano-dollars from 0 to ${MAX_DOLLARS:,}."
        )


def check_names(*names: str | None) -> None:
    """The database would store a number as text, and the row would no longer match its seal."""
    for name in names:
        if name is not None and not isinstance(name, str):
            raise InvalidEntry(f"The name {name!r:.40} is not a string.")
