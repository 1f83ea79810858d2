"""Prints results. Whatever an agent wrote stays text: it cannot move the cursor or set colours."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from lamarck.owner.harmless import harmless
from lamarck.owner.rounding import dollars

__all__ = ["complain", "dollars", "harmless", "one_line", "report", "say", "table", "when"]


def say(text: str = "") -> None:
    print(harmless(text), flush=True)


def complain(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


def report(result: Any, as_json: bool, present: Callable[[Any], object] | str) -> None:
    if as_json:
        print(json.dumps(result, indent=2), flush=True)
    elif isinstance(present, str):
        say(present)
    else:
        present(result)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Plain columns, which stay fast at any length and suit grep. Amounts align to the right."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    if not cells:
        say(empty)
        return
    columns = list(zip([header.upper() for header in headers], *cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    amounts = [all(re.match(r"-?\$|-?\d+$|-$", cell) for cell in column[1:]) for column in columns]
    lines = (
        "  ".join(
            cell.rjust(width) if amount else cell.ljust(width)
            for cell, width, amount in zip(row, widths, amounts, strict=True)
        ).rstrip()
        for row in zip(*columns, strict=True)
    )
    print("\n".join(lines), flush=True)


def one_line(value: object, limit: int = 200) -> str:
    text = "-" if value is None else " ".join(harmless(str(value)).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def when(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(epoch_seconds))
