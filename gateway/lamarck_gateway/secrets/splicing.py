"""Cutting spans out of text so that, if it was JSON, it still is."""

import re
from collections.abc import Iterable

REPLACEMENT = "[REDACTED]"

type Span = tuple[int, int]

_LONGEST_ESCAPE_BYTES = 12
_HIGH_SURROGATE = rb"(?:\\u[dD][89abAB][0-9a-fA-F]{2})"
_OPEN_ESCAPE = re.compile(_HIGH_SURROGATE + rb"?(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z")
_WHOLE_ESCAPE = re.compile(_HIGH_SURROGATE + rb'?\\u[0-9a-fA-F]{4}|\\["\\]')
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NUMBER = re.compile(rb"[0-9.-]+")
_WORD = re.compile(rb'(?:\\.|[^"{}\[\]:,.\s-])+')


def escape_start(data: bytes, position: int, floor: int) -> int:
    """Move position back, not past floor, to the start of a backslash escape that it splits."""
    match = _OPEN_ESCAPE.search(data, max(floor, position - _LONGEST_ESCAPE_BYTES), position)
    if match is None or not match[0]:
        return position
    start = match.start()
    if _ends_in_lone_backslash(data[floor:start]):
        return escape_start(data, position, start + 1)
    return start


def tidy(data: bytes, spans: Iterable[Span], floor: int = 0) -> list[Span]:
    """The spans in order, joined where they overlap, and widened to whole escapes."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif end > floor:
            joined.append((start, end))
    widened = []
    for start, end in joined:
        start = escape_start(data, max(start, floor), floor)
        split = escape_start(data, end, start)
        if split < end and (escape := _WHOLE_ESCAPE.match(data, split)):
            end = max(end, escape.end())
        widened.append((start, end))
        floor = end
    return widened


def splice(data: bytes, spans: Iterable[Span], start: int, end: int) -> bytes:
    """data[start:end] with each of the tidy spans replaced."""
    parts = []
    for span_start, span_end in spans:
        parts += [data[start:span_start], _stand_in(data[span_start:span_end])]
        start = span_end
    return b"".join([*parts, data[start:end]])


def _stand_in(secret: bytes) -> bytes:
    if not _NUMBER.fullmatch(secret) and b'"' not in _ESCAPE.sub(b"", secret):
        return REPLACEMENT.encode()
    # This may lie outside a JSON string, where only punctuation, digits and literals can stand.
    return _WORD.sub(
        lambda word: word[0] if word[0] in (b"true", b"false", b"null") else b"9" * len(word[0]),
        secret,
    )


def _ends_in_lone_backslash(data: bytes) -> bool:
    return (len(data) - len(data.rstrip(b"\\"))) % 2 == 1
