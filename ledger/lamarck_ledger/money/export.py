"""The journal and statements as CSV or JSON, in dollars."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

import orjson

from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money import pages
from lamarck_ledger.money.accounts import NOTIONAL
from lamarck_ledger.money.journal import Entry, Kind
from lamarck_ledger.money.statements import Line

type Format = Literal["csv", "json"]
type Record = Mapping[str, object]

PAGE_ENTRIES = 2000
ENTRY_FIELDS = (*Entry._fields, "notional")

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def export_entries(
    db: Database,
    format: Format,
    *,
    agent: str | None = None,
    lineage: str | None = None,
    kind: Kind | None = None,
) -> Iterator[str]:
    """The journal as it is now, oldest first, in pieces. Each piece blocks on one short read."""

    def record_pages() -> Iterator[list[Record]]:
        newest = db.read_sync(pages.entries, limit=1)
        end, cursor = newest[0].id + 1 if newest else 0, 0
        while page := db.read_sync(
            pages.entries,
            after=cursor,
            before=end,
            limit=PAGE_ENTRIES,
            agent=agent,
            lineage=lineage,
            kind=kind,
        ):
            cursor = page[-1].id
            yield [entry_record(entry) for entry in page]

    return _render(format, ENTRY_FIELDS, record_pages())


def export_statement(lines: Iterable[Line], format: Format) -> str:
    return "".join(_render(format, Line._fields, [[line_record(line) for line in lines]]))


def entry_record(entry: Entry) -> Record:
    return entry._asdict() | {
        "at": datetime.fromtimestamp(entry.at, UTC).isoformat(timespec="milliseconds"),
        "amount": to_text(entry.amount),
        "held": to_text(entry.held),
        "notional": entry.target == NOTIONAL,
    }


def line_record(line: Line) -> Record:
    dollars = {"spent": to_text(line.spent), "spent_notional": to_text(line.spent_notional)}
    return line._asdict() | dollars


def _render(
    format: Format, fields: Sequence[str], record_pages: Iterable[list[Record]]
) -> Iterator[str]:
    if format == "csv":
        yield _csv_rows([fields])
        for page in record_pages:
            yield _csv_rows([record[name] for name in fields] for record in page)
        return
    yield "["
    separator = "\n"
    for page in record_pages:
        yield separator + ",\n".join(orjson.dumps(record).decode() for record in page)
        separator = ",\n"
    yield "\n]\n"


def _csv_rows(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoting all text stops a spreadsheet that splits on semicolons from finding a cell inside it.
    csv.writer(text, quoting=csv.QUOTE_STRINGS).writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    if not isinstance(cell, str):
        return cell
    start = cell[:1]
    risky = start in _FORMULA_STARTS or start.isspace() or not start.isprintable()
    return "'" + cell if risky else cell
