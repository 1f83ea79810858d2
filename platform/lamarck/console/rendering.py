"""Jinja, set up so that every value is text unless a template says otherwise."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from lamarck.console import charts, narration
from lamarck.owner import rounding
from lamarck.owner.harmless import harmless
from lamarck_ledger.dollars import to_text

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def dollars(nanos: int) -> str:
    """From a dollar up, cents are enough."""
    return rounding.dollars(to_text(round(nanos, -7) if abs(nanos) >= 10**9 else nanos))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def ago(at: float, now: float) -> str:
    if abs(now - at) < 10:
        return "just now" if at <= now else "in a moment"
    return f"{duration(now - at)} ago" if at < now else f"in {duration(at - now)}"


def utc(at: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(at, UTC).strftime(form)


def fact(value: object) -> str:
    """One of an event's facts, with hashes cut to what tells them apart."""
    if isinstance(value, float):
        value = round(value, 9)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30,}", r"\1", text[:300])


def ticked(text: str) -> Markup:
    """Shows `commands` in the platform's messages as code."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in parts)


def editable(text: str) -> Markup:
    """For a field that is saved again: as character references, which `harmless` leaves alone."""
    return Markup(escape(text).encode("ascii", "xmlcharrefreplace").decode())


def link(*path: object, **query: object) -> str:
    """A path in the console. Each part is quoted, and values of None are left out."""
    given = {name: value for name, value in query.items() if value is not None}
    quoted = "/".join(quote(str(part), safe="", errors="replace") for part in path)
    return f"/{quoted}?{urlencode(given, errors='replace')}".removesuffix("?")


def any_or(values: Iterable[str]) -> dict[str, str]:
    """The options of a filter."""
    return {"": "Any"} | {value: value for value in values}


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"link": link, "any_or": any_or, "charts": charts, "narration": narration}
_templates.filters |= {
    "dollars": dollars,
    "exact": to_text,
    "number": "{:,}".format,
    "percent": "{:.0%}".format,
    "words": lambda name: str(name).replace("_", " ").replace(".", " "),
    **{each.__name__: each for each in (counted, duration, ago, utc, fact, ticked, editable)},
}


def render(template: str, values: Mapping[str, object]) -> str:
    return harmless(_templates.get_template(template).render(values))
