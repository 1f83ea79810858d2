"""Jobs from a file: CSV, JSON Lines or a JSON array."""

import gzip
import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath

from lamarck.jobs import fields, splits
from lamarck.jobs.fields import BadJob
from lamarck.jobs.records import NewJob, Rejection, Split
from lamarck.jobs.rows import Row, UnreadableFile, column_key, csv_rows, json_rows

MAX_FILE_BYTES = 100 * 2**20
MAX_ROWS = 200_000
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_COMPLETE = "Complete this Python function. Hand in the whole function, as code and nothing else."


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


def read_jobs(
    data: bytes,
    filename: str,
    columns: Columns | None = None,
    *,
    split: Split | None = None,
    encoding: str | None = None,
    defaults: Mapping[str, str] | None = None,
) -> Imported:
    """Read a file's jobs. `split` puts them all in one split, whatever the file says.

    `defaults` stand for empty cells, by column.
    A bad row is a Rejection. A file that is bad as a whole raises UnreadableFile.
    """
    columns = columns or Columns()
    path = PurePath(filename)
    try:
        zipped = path.suffix.lower() == ".gz"
        suffix = (path.with_suffix("") if zipped else path).suffix.lower()
        rows = _rows(_unzipped(data) if zipped else data, suffix, columns, encoding)
        _require_columns(rows, columns)
    except UnreadableFile as error:
        raise UnreadableFile(f"Cannot read {path.name}: {error}") from None

    imported = Imported([], [])
    for row in rows:
        if isinstance(row, Rejection):
            imported.rejected.append(row)
            continue
        try:
            imported.jobs.append(_job(row, columns, split, path.name, defaults or {}))
        except BadJob as error:
            imported.rejected.append(Rejection(row.line, str(error)))
    return imported


def _rows(
    data: bytes, suffix: str, columns: Columns, encoding: str | None
) -> list[Row | Rejection]:
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableFile(f"it is larger than {MAX_FILE_BYTES >> 20} MiB. Add it in parts.")
    if suffix in _SPREADSHEETS:
        raise UnreadableFile("it is a spreadsheet. Save it as CSV UTF-8.")
    text = decoded(data, encoding)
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


def decoded(data: bytes, encoding: str | None = None) -> str:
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


def _unzipped(data: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableFile(f"it is not a whole gzip file ({error}).") from None


def _require_columns(rows: list[Row | Rejection], columns: Columns) -> None:
    found = dict.fromkeys(name for row in rows if isinstance(row, Row) for name in row.cells)
    for role, name in vars(columns).items():
        if name == "answer" and found.keys() & fields.IN_PLACE_OF_AN_ANSWER:
            continue
        if found and name and column_key(name) not in found:
            names = ", ".join(f"{each!r:.40}" for each in islice(found, 20))
            raise UnreadableFile(
                f"it has no column {name!r}, only {names}. "
                f"Name the {role}'s column with --{role}-column."
            )


def _job(
    row: Row, columns: Columns, split: Split | None, source: str, defaults: Mapping[str, str]
) -> NewJob:
    def cell(column: str) -> str:
        return fields.text_of(row.cells.get(column_key(column)), column) or defaults.get(column, "")

    prompt, answer = cell(columns.prompt).strip(), cell(columns.answer)
    if not prompt:
        raise BadJob(f"it has no {columns.prompt}")
    job_id, preamble = cell(columns.id or "id").strip(), ""
    if not answer and cell("canonical_solution"):
        # HumanEval's layout: the prompt is the beginning of the program.
        answer, preamble = cell("canonical_solution"), prompt
        prompt = f"{_COMPLETE}\n\n```python\n{prompt}\n```"
        job_id = job_id or cell("task_id").strip()
    check, answer = fields.check_from(cell, answer, preamble, columns.answer)
    nested = not isinstance(row.cells.get(column_key(columns.answer)), str | bool | None)
    if nested and check.kind != "json":
        raise BadJob(
            f"its {columns.answer} is a list or an object; "
            "write it as one string, or use --checker json"
        )
    return NewJob(
        prompt,
        answer,
        job_id or None,
        split or fields.split_from(cell(columns.split or "split")),
        check=check,
        source=source,
        line=row.line,
        likeness=splits.likeness(check),
    )
