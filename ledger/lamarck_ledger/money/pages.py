"""The journal, a page at a time."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, select

from lamarck_ledger.money import tables
from lamarck_ledger.money.accounts import wallet
from lamarck_ledger.money.journal import ENTRY_COLUMNS, Entry, Kind, read_entry
from lamarck_ledger.sql import clamp_id, page_size

_entry = tables.entries.c
_IS_TRANSFER = _entry.model.is_(None)


def entries(
    conn: Connection,
    *,
    before: int | None = None,
    after: int | None = None,
    limit: int = 100,
    agent: str | None = None,
    lineage: str | None = None,
    run: str | None = None,
    kind: Kind | None = None,
) -> list[Entry]:
    """Newest first, or oldest first with `after`. For the next page, pass the last id.

    An agent's entries are those in its name and every transfer to or from its wallet.
    """
    wanted: list[ColumnElement[bool]] = []
    if before is not None:
        wanted.append(_entry.id < clamp_id(before))
    if after is not None:
        wanted.append(_entry.id > clamp_id(after))
    # Adding "" hides a column's index, so that the narrowest filter is the one looked up.
    if run is not None:
        wanted.append(_entry.run == run)
    # One lineage can have made nearly all of the model calls, so transfers are narrower.
    transfers = kind not in (None, Kind.MODEL)
    if lineage is not None:
        wanted.append(
            (_entry.lineage + "" if agent or run or transfers else _entry.lineage) == lineage
        )
    if kind is not None:
        wanted.append((_entry.kind + "" if agent or run else _entry.kind) == kind)
        if transfers:
            wanted.append(_IS_TRANSFER)

    size = page_size(limit)
    order = _entry.id.desc() if after is None else _entry.id.asc()
    query = select(*ENTRY_COLUMNS).where(*wanted).order_by(order).limit(size)
    found = {row.id: row for way in _ways(agent) for row in conn.execute(query.where(*way))}
    return [read_entry(found[each]) for each in sorted(found, reverse=after is None)[:size]]


def _ways(agent: str | None) -> Iterator[tuple[ColumnElement[bool], ...]]:
    """One query for each index: with OR, the database would sort all of the agent's entries."""
    if agent is None:
        yield ()
        return
    yield (_entry.agent == agent,)
    yield _entry.source == wallet(agent), _IS_TRANSFER
    yield _entry.target == wallet(agent), _IS_TRANSFER
