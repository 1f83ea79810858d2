"""The checkers that only read an answer, and so need no sandbox."""

import json
import re
import unicodedata
from decimal import Decimal, DecimalException
from typing import Any

import re2

from lamarck.jobs.checks import Contains, Exact, Fields, Numeric, Pattern, TextCheck
from lamarck.jobs.records import CORRECT, Checked, CheckerFailed

# A comma is taken for a thousands mark only where it cannot be a decimal one.
_NUMBER = re.compile(
    r"[-+]?(?:[1-9]\d{0,2}(?:(?:,\d{3}){2,}(?:\.\d+)?|,\d{3}\.\d+)|\d+(?:\.\d*)?|\.\d+)"
    r"(?:[eE][-+]?\d{1,5})?",
    re.ASCII,
)
_FENCE = re.compile(r"^ {0,3}```[^`\n]*$", re.MULTILINE)


def check_text(check: TextCheck, expected: str, answer: str) -> Checked:
    expected, answer = _normal(expected), _normal(answer)
    match check:
        case Exact():
            passed = answer == expected
            advice = "The whole answer must match exactly, with nothing added."
        case Numeric():
            wanted, given = number_in(expected), number_in(answer)
            if wanted is None:
                raise CheckerFailed("The expected answer is not a number.")
            passed = given is not None and _close(wanted, given, check.tolerance)
            advice = "The answer must be the right number, such as 1234.5, with nothing added."
        case Pattern():
            passed = compiled(_normal(check.pattern)).fullmatch(answer) is not None
            advice = "The whole answer must have the expected form."
        case Contains():
            lacks = not all(_holds(answer, phrase) for phrase in check.must)
            passed = not lacks and not any(_holds(answer, phrase) for phrase in check.must_not)
            advice = "It lacks something required." if lacks else "It says something forbidden."
        case Fields():
            fields, found = object_in(expected), object_in(answer)
            if not fields:
                raise CheckerFailed("The expected answer is not a JSON object with a field.")
            passed = found is not None and _has(fields, found, check.tolerance)
            advice = "It is not one JSON object." if found is None else "A field is not right."
    return CORRECT if passed else Checked(False, f"Wrong. {advice}")


def number_in(text: str) -> Decimal | None:
    text = text.replace("\N{MINUS SIGN}", "-")
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def object_in(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(
            "\n".join(fenced(text)) or text,
            parse_float=Decimal,
            parse_int=Decimal,
            object_pairs_hook=_each_key_once,
        )
    except (ValueError, RecursionError, DecimalException):
        return None
    return value if isinstance(value, dict) else None


def fenced(text: str) -> list[str]:
    """What stands between Markdown's code fences."""
    return [block.strip("\n") for block in _FENCE.split(text)[1::2]]


def compiled(pattern: str) -> Any:
    """RE2 takes time in proportion to the text, whatever an agent hands in."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace")
        raise CheckerFailed(f"The pattern is not valid RE2: {why}.") from None


def _normal(text: str) -> str:
    # Nobody can see whether an accent is one code point or two, or that a space does not break.
    return unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n").replace("\xa0", " "))


def _holds(text: str, phrase: str) -> bool:
    """Whatever the case and spacing. A number is not found inside a longer one."""
    text, phrase = (" ".join(_normal(each).casefold().split()) for each in (text, phrase))
    before = r"(?<!\d)(?<!\d[.,])" * phrase[:1].isdigit()
    after = r"(?![.,]?\d)" * phrase[-1:].isdigit()
    return re.search(before + re.escape(phrase) + after, text) is not None


def _close(wanted: Decimal, given: Decimal, tolerance: float) -> bool:
    try:
        return given == wanted or 0 < abs(given - wanted) <= Decimal(str(tolerance))
    except DecimalException:
        return False


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def _has(wanted: Any, given: Any, tolerance: float) -> bool:
    if type(wanted) is not type(given):
        return False
    if isinstance(wanted, dict):
        return all(key in given and _has(wanted[key], given[key], tolerance) for key in wanted)
    if isinstance(wanted, list):
        pairs = zip(wanted, given, strict=False)
        return len(wanted) == len(given) and all(_has(*pair, tolerance) for pair in pairs)
    if isinstance(wanted, Decimal):
        return _close(wanted, given, tolerance)
    return bool(wanted == given)
