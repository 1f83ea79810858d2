"""From the named values of a row or a job.toml to a job's check."""

import json
from collections.abc import Callable

from pydantic import ValidationError

from lamarck.jobs.checks import CHECK, EXACT, Check
from lamarck.jobs.records import Split
from lamarck.jobs.rows import REPEATED, as_json

KINDS = ("exact", "numeric", "pattern", "contains", "json", "function", "differential", "rubric")
# With no checker named, the first of these that a job has decides it.
_IMPLIED = {
    "pattern": "pattern",
    "must_contain": "contains",
    "must_not_contain": "contains",
    "rubric": "rubric",
}
IN_PLACE_OF_AN_ANSWER = {*_IMPLIED, "cases", "canonical_solution"}

type Cell = Callable[[str], str]


class BadJob(Exception):
    """Its text completes a sentence about one job."""


def text_of(value: object, name: str) -> str:
    if value is REPEATED:
        raise BadJob(f"it has more than one {name}")
    if value is None or isinstance(value, str):
        return str(value) if value and value.strip() else ""
    try:
        return as_json(value)
    except RecursionError:
        raise BadJob(f"its {name} is nested too deeply") from None


def split_from(text: str) -> Split | None:
    if (stated := text.strip().lower()) and stated not in Split:
        raise BadJob(f"its split is {stated!r:.40}, not work, gate or sealed")
    return Split(stated) if stated else None


def check_from(
    cell: Cell, answer: str, preamble: str = "", column: str = "answer"
) -> tuple[Check, str]:
    """The check, and what is left as the reference: an answer may itself be the pattern."""
    kind = cell("checker").strip().lower() or _implied(cell, answer)
    if kind not in KINDS:
        raise BadJob(f"its checker is {kind!r:.40}, not one of: {', '.join(KINDS)}")
    if kind in ("function", "differential"):
        return _validated(_function(cell, kind, answer, preamble)), answer.strip("\n")
    answer = answer.strip()
    own = [name for name, implied in _IMPLIED.items() if implied == kind and cell(name)]
    if not answer and not own:
        raise BadJob(f"it has no {column}")
    if kind == "exact":
        return EXACT, answer
    values: dict[str, object] = {"kind": kind}
    if kind in ("numeric", "json"):
        return _validated(values | _given(cell, "tolerance")), answer
    if kind == "contains":
        values["must"] = _phrases(cell("must_contain")) or (
            [] if cell("must_contain") or own else [answer]
        )
        values["must_not"] = _phrases(cell("must_not_contain"))
    else:
        values[kind] = cell(kind).strip() or answer
    return _validated(values), answer if own else ""


def _implied(cell: Cell, answer: str) -> str:
    if cell("entry_point") or (cell("cases") and not answer):
        return "differential" if cell("inputs") else "function"
    # A table that has answers may have a column of one of these names for its own reasons.
    named = (kind for name, kind in _IMPLIED.items() if cell(name))
    return next((kind for kind in named if not answer or kind == "contains"), "exact")


def _function(cell: Cell, kind: str, reference: str, preamble: str) -> dict[str, object]:
    values: dict[str, object] = {"kind": kind, "name": cell("entry_point").strip()}
    if not str(values["name"]).isidentifier():
        raise BadJob("its entry_point must be the name of the function")
    if kind == "differential":
        values["inputs"] = _json(cell, "inputs")
    elif cell("cases"):
        values["cases"] = _json(cell, "cases")
    elif cell("test"):
        values["tests"] = cell("test")
    else:
        raise BadJob("it has neither cases nor a test")
    if not reference and "cases" not in values:
        raise BadJob("it needs a reference solution as its answer, or else cases")
    return values | {"preamble": preamble} | _given(cell, "tolerance", "timeout_seconds")


def _given(cell: Cell, *names: str) -> dict[str, str]:
    return {name: cell(name).strip() for name in names if cell(name)}


def _json(cell: Cell, name: str) -> object:
    try:
        value = json.loads(cell(name) or "[]")
    except (ValueError, RecursionError) as error:
        raise BadJob(f"its {name} are not valid JSON: {error}") from None
    if not value:
        raise BadJob(f"it has no {name}")
    return value


def _phrases(text: str) -> list[str]:
    """A JSON list, or one a line."""
    try:
        listed = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        listed = None
    if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
        listed = text.splitlines()
    return [each.strip() for each in listed if each.strip()]


def _validated(values: dict[str, object]) -> Check:
    try:
        return CHECK.validate_python(values)
    except ValidationError as error:
        raise BadJob(complaint(error, skip=1)) from None


def complaint(error: ValidationError, skip: int = 0) -> str:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"][skip:]))
    if first["type"] == "extra_forbidden":
        return f"{where!r:.60} is not a key that it may have"
    return f"its {where:.60} is not right: {first['msg']}"
