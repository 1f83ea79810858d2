"""Jobs from a file: CSV, JSON Lines or a JSON array."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath

from lamarck.jobs.records import NewJob, Rejection, Split
from lamarck.jobs.rows import REPEATED, Row, UnreadableFile, column_key, csv_rows, json_rows

MAX_FILE_BYTES = 100 * 2**20
MAX_ROWS = 200_000
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Columns:
    prompt: str = "prompt"
    answer: str = "answer"
    id: str | None = None
    """None: the column `id`, if there is one. Likewise for `split`."""
    split: str | None = None


@dataclass(frozen=True)
class Imported:
    jobs: list[NewJob]
    rejected: list[Rejection]


class _BadRow(Exception):
    pass


def read_jobs(
    data: bytes,
    filename: str,
    columns: Columns | None = None,
    *,
    split: Split | None = None,
    encoding: str | None = None,
) -> Imported:
    """Read a file's jobs. `split` puts them all in one split, whatever the file says.

    A bad row is a Rejection. A file that is bad as a whole raises UnreadableFile.
    """
    columns = columns or Columns()
    path = PurePath(filename)
    try:
        rows = _rows(data, path.suffix.lower(), columns, encoding)
        _require_columns(rows, columns)
    except UnreadableFile as error:
        raise UnreadableFile(f"Cannot read {path.name}: {error}") from None

    imported = Imported([], [])
    for row in rows:
        if isinstance(row, Rejection):
            imported.rejected.append(row)
            continue
        try:
            imported.jobs.append(_job(row, columns, split, path.name))
        except _BadRow as error:
            imported.rejected.append(Rejection(row.line, str(error)))
    return imported


def _rows(
    data: bytes, suffix: str, columns: Columns, encoding: str | None
) -> list[Row | Rejection]:
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableFile(f"it is larger than {MAX_FILE_BYTES >> 20} MiB. Add it in parts.")
    if suffix in _SPREADSHEETS:
        raise UnreadableFile("it is a spreadsheet. Save it as CSV UTF-8.")
    text = _text(data, encoding)
    looks_like_json = suffix not in (".csv", ".tsv") and text.lstrip().startswith(("{", "["))
    if looks_like_json or suffix in (".json", ".jsonl", ".ndjson"):
        found = json_rows(text)
    else:
        found = csv_rows(text, (column_key(columns.prompt), column_key(columns.answer)))
    rows = list(islice(found, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise UnreadableFile(f"it has more than {MAX_ROWS:,} rows. Add it in parts.")
    if not rows:
        raise UnreadableFile("it holds no jobs. Each needs a prompt and an answer.")
    return rows


def _text(data: bytes, encoding: str | None) -> str:
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UnreadableFile(
            f"line {line} is not {error.encoding} text. "
            "Save it as UTF-8, or name its encoding, such as --encoding cp1252."
        ) from None
    except LookupError:
        raise UnreadableFile(f"{encoding!r} is not a text encoding.") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _require_columns(rows: list[Row | Rejection], columns: Columns) -> None:
    found = dict.fromkeys(name for row in rows if isinstance(row, Row) for name in row.cells)
    for role, name in vars(columns).items():
        if found and name and column_key(name) not in found:
            names = ", ".join(f"{each!r:.40}" for each in islice(found, 20))
            raise UnreadableFile(
                f"it has no column {name!r}, only {names}. "
                f"Name the {role}'s column with --{role}-column."
            )


def _job(row: Row, columns: Columns, split: Split | None, source: str) -> NewJob:
    prompt, answer = _cell(row, columns.prompt), _cell(row, columns.answer)
    if not prompt or not answer:
        raise _BadRow(f"it has no {columns.answer if prompt else columns.prompt}")
    if split is None and (stated := _cell(row, columns.split or "split").lower()):
        if stated not in Split:
            raise _BadRow(f"its split is {stated!r:.40}, not work, gate or sealed")
        split = Split(stated)
    job_id = _cell(row, columns.id or "id") or None
    return NewJob(prompt, answer, job_id, split, source=source, line=row.line)


def _cell(row: Row, column: str) -> str:
    value = row.cells.get(column_key(column))
    if value is None:
        return ""
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str):
        return value.strip()
    if value is REPEATED:
        raise _BadRow(f"it has more than one {column}")
    raise _BadRow(f"its {column} is a list or an object; write it as one string")
