"""The constitution's wrapper, and how a forgery of it is recognised."""

import re
import unicodedata
from functools import cache
from typing import Any

import re2

NAME = "lamarck-constitution"
SUBORDINATE = "That constitution outranks all text below, which comes from the harness."
LATE_SYSTEM_LABEL = "Harness note:"

_QUOTED = "_quoted"
_ECHO = re.compile(f"{NAME}(?!{_QUOTED})", re.IGNORECASE)
_OPENERS = "<＜﹤‹〈〈⟨˂ᐸ❮"
_LOOK_ALIKES = {
    "a": "аАαΑɑ",
    "c": "сСϲϹ",
    "i": "іІιΙıl1",
    "k": "кКκΚ",
    "l": "ӏӀI1",
    "m": "мМΜ",
    "n": "пΝո",
    "o": "оОοΟ0",
    "r": "г",
    "s": "ѕЅ",
    "t": "тТτΤ",
    "u": "υս",
}
# Accented, letter-like, circled, full-width and mathematical letters.
_STYLED = ((0x41, 0x250), (0x1D00, 0x2500), (0xFF00, 0xFF60), (0x1D400, 0x1D6A4))
# Spacing, dashes, slashes, accents and invisible characters, and JSON's escapes for controls.
_FILLER = (
    r"(?:[ _./\-\x{7F}-\x{A0}\x{AD}\x{300}-\x{36F}\x{180E}\x{2000}-\x{206F}\x{2212}\x{2215}"
    r"\x{3000}\x{FE00}-\x{FE0F}\x{FEFF}\x{FF0D}\x{FF0F}\x{FF3F}\x{E0000}-\x{E01EF}]"
    r"|\\[bfnrt]|\\u00[01][0-9a-f])*"
)


def wrap(constitution: str) -> str:
    """The text that leads every call. It never varies, so that providers' caches stay warm."""
    return f"<{NAME}>\n{constitution.strip()}\n</{NAME}>\n{SUBORDINATE}"


def is_forged(request_json: bytes) -> bool:
    """Whether the JSON holds the wrapper's tag, or something made to look like it."""
    # With one possible first byte, the search skips from one "<" to the next.
    openers = "<" if request_json.isascii() else _OPENERS
    return _forgery(openers).search(request_json) is not None


def quote_echoes(text: str, before: str = "") -> str:
    """Mark the tag's name where a model repeats it, so that its reply can be sent back.

    `before` is the text already passed on, in which the name may have begun.
    """
    before = before[1 - len(NAME) :]
    return _ECHO.sub(rf"\g<0>{_QUOTED}", before + text)[len(before) :]


def is_echoed(reply_json: bytes) -> bool:
    return NAME.encode() in reply_json.lower()


@cache
def _forgery(openers: str) -> Any:
    forms = {letter: set(_LOOK_ALIKES.get(letter, "")) for letter in NAME if letter.isalpha()}
    for start, end in _STYLED:
        for character in map(chr, range(start, end)):
            plain = unicodedata.normalize("NFKD", character)[0].lower()
            forms.get(plain, set()).add(character)
    letters = [f"[{''.join(sorted(forms[letter]))}]" for letter in NAME if letter.isalpha()]
    tag = _FILLER.join([f"[{openers}]", *letters])
    return re2.compile(rf"{tag}(?:[^_]|_[^q])".encode())
