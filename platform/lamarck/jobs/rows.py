"""The rows of a CSV, JSON Lines or JSON file, with every value as it was written."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from lamarck.jobs.records import Rejection
from lamarck_ledger.errors import LamarckError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_SPANS_LINES = re.compile(r"\s*(\[|\{[ \t]*\n)")


class UnreadableFile(LamarckError):
    """Nothing in the file can be trusted to mean what its author meant."""


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: Mapping[str, object]
    """By `column_key`. A column that the row names twice holds REPEATED."""


REPEATED = object()


def column_key(name: str) -> str:
    return name.strip().casefold()


def _cells(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, value in pairs:
        key = column_key(name)
        cells[key] = REPEATED if key in cells else value
    return cells


def csv_rows(text: str, required: Collection[str]) -> Iterator[Row | Rejection]:
    """The header, below any title, is the first row with the required columns."""
    delimiter, header_line, header = _find_header(text, required)
    for line, values in _records(text, delimiter, strict=True):
        if line <= header_line or not values or [*map(column_key, values)] == header:
            continue
        if len(values) > len(header):
            yield Rejection(
                line,
                f"it has {len(values)} cells but the header has {len(header)}; "
                f"put quotes around a cell that holds {delimiter!r}",
            )
        else:
            padding = [""] * (len(header) - len(values))
            yield Row(line, _cells(zip(header, values + padding, strict=True)))


def _find_header(text: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    """Failing that, the likeliest header, so that the caller can say what it lacks."""
    candidates = []
    for delimiter in _DELIMITERS:
        with suppress(UnreadableFile):
            for line, values in islice(_records(text, delimiter, False), _HEADER_WITHIN_ROWS):
                if values:
                    candidates.append((delimiter, line, [*map(column_key, values)]))

    def likelihood(candidate: tuple[str, int, list[str]]) -> tuple[int, bool, int]:
        _, line, names = candidate
        return sum(name in names for name in required), len(names) > 1, -line

    return max(candidates, key=likelihood, default=(",", 0, []))


def _records(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line and its cells, without the empty ones at its end."""
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for values in reader:
            while values and not values[-1].strip():
                values.pop()
            yield line, values
            line = reader.line_num + 1
    except csv.Error as error:
        # After a stray quote there is no telling where the next row begins.
        raise UnreadableFile(
            f"the row that starts on line {line} is not valid CSV ({error}). "
            'Close each quoted cell, and double any quote inside one: "say ""hi""".'
        ) from None


class _Number(str):
    """As it was written."""


@dataclass(frozen=True, slots=True)
class _Object:
    pairs: list[tuple[str, object]]


def as_json(value: object) -> str:
    """A cell that is a list or an object, as the text that a CSV would hold in its place."""
    if isinstance(value, _Object):
        pairs = (f"{as_json(key)}: {as_json(each)}" for key, each in value.pairs)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    return str(value) if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


# Numbers stay text, so 1.50 is not 1.5. NaN is how data frames write a missing value.
_DECODER = json.JSONDecoder(
    parse_int=_Number,
    parse_float=_Number,
    parse_constant=lambda name: None if name == "NaN" else _Number(name),
    object_pairs_hook=_Object,
    strict=False,
)


def json_rows(text: str) -> Iterator[Row | Rejection]:
    if _SPANS_LINES.match(text):
        yield from _json_document(text)
        return
    for line, content in enumerate(io.StringIO(text), start=1):
        if content := content.strip().removeprefix("\ufeff").removesuffix(","):
            try:
                yield _json_row(line, _DECODER.decode(content))
            except json.JSONDecodeError as error:
                yield Rejection(line, f"it is not valid JSON: {error.msg} (column {error.colno})")
            except RecursionError:
                yield Rejection(line, "it is nested too deeply")


def _json_document(text: str) -> Iterator[Row | Rejection]:
    """An array, or indented objects one after another. Read value by value, to know their lines."""
    text = text.rstrip()
    end = 0
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            raise UnreadableFile("the JSON array does not end with ]. Is the file cut short?")
        text, end = text[:-1], text.index("[") + 1
    line, counted = 1, 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        try:
            value, end = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise UnreadableFile(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise UnreadableFile(f"line {line} is nested too deeply.") from None
        yield _json_row(line, value)


def _json_row(line: int, value: object) -> Row | Rejection:
    if not isinstance(value, _Object):
        return Rejection(line, "it is not an object")
    return Row(line, _cells(value.pairs))
