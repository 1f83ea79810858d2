"""Credentials that can be told by their form alone.

Every shape starts with a literal that its issuer chose. Nothing is guessed from entropy, which
would also catch hashes, UUIDs and images.
"""

import re
from collections.abc import Iterator
from typing import Any

import re2

_TOKEN_HEAD = "lmk_"
RUN_TOKEN = _TOKEN_HEAD + "[0-9a-f]{40}"

_PEM_HEAD = "-----BEGIN "
_PEM_LABEL = "[A-Z ]{0,20}PRIVATE KEY-----"
_PEM_BREAK = r"(?:\s|\\+[nr])+"
_PEM_CHAR = r"(?:[A-Za-z0-9+/=]|\\+/)"
_PEM = (
    f"{_PEM_HEAD}{_PEM_LABEL}(?:{_PEM_BREAK}{_PEM_CHAR}{{40,}})+"
    f"(?:(?:{_PEM_BREAK}{_PEM_CHAR}+)?{_PEM_BREAK}-----END {_PEM_LABEL})?"
)

# The literal start of a key, and what follows it.
_KEYS = {
    "sk-": r"(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_"), "[A-Za-z0-9]{36,}"),
    **dict.fromkeys(("sk_live_", "rk_live_", "whsec_"), "[A-Za-z0-9]{24,}"),
    **dict.fromkeys(("xoxb-", "xoxp-"), r"[0-9]{8,}-[A-Za-z0-9-]{16,}"),
    **dict.fromkeys(("gsk_", "xai-"), "[A-Za-z0-9]{48,}"),
    "github_pat_": r"\w{60,}",
    "glpat-": r"[\w-]{20,}",
    "hf_": r"[A-Za-z0-9]{34}\b",
    "pypi-AgE": r"[\w-]{50,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "AIzaSy": r"[\w-]{33,}",
    "eyJ": r"[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
}
WORD_HEADS = tuple(head.encode() for head in _KEYS)
HEADS = (_TOKEN_HEAD.encode(), _PEM_HEAD.encode(), *WORD_HEADS)

# A key starts a word, which in JSON or a URL may come straight after an escape.
_WORD_START = r"(?:^|[^\w-]|\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2})"
CONTEXT_BYTES = 6


def compile_linear(pattern: str) -> Any:
    """A pattern over bytes that takes linear time whatever it is given."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(pattern.encode(), options)


def _starts_of(*heads: str) -> str:
    return "|".join({head[:length] for head in heads for length in range(1, len(head))})


_ANY_KEY = "|".join(head + rest for head, rest in _KEYS.items())
_COMPLETE = compile_linear(f"({RUN_TOKEN})|({_PEM})|{_WORD_START}({_ANY_KEY})")
_UNFINISHED = compile_linear(
    f"(?:({_TOKEN_HEAD}[0-9a-f]{{0,39}}|{_starts_of(_TOKEN_HEAD, _PEM_HEAD)}"
    rf"|{_PEM_HEAD}(?:[A-Z ]{{0,31}}-{{0,4}}|{_PEM_LABEL}[A-Za-z0-9+/=\s\\]*"
    r"(?:-{1,5}(?:E[A-Z ]{0,34}-{0,4})?)?))"
    rf"|{_WORD_START}((?:{'|'.join(_KEYS)})[\w.-]*|{_starts_of(*_KEYS)}))$"
)
_KEY_GROUP = 3
_LONG_RUN = re.compile(rb"[A-Za-z0-9]{12,}")


def find(data: bytes) -> Iterator[tuple[int, int]]:
    """The span of each credential in data."""
    for match in _COMPLETE.finditer(data):
        group = match.lastindex
        if group != _KEY_GROUP or not _is_placeholder(match.group(group)):
            yield match.span(group)


def unfinished_from(data: bytes) -> int:
    """Where a credential starts that more data could complete or lengthen; else len(data)."""
    match = _UNFINISHED.search(data)
    return int(match.start(match.lastindex)) if match else len(data)


def _is_placeholder(key: bytes) -> bool:
    """True for what manuals print: sk-ant-your-key-goes-here, ghp_xxxx..., AKIA...EXAMPLE."""
    if b"EXAMPLE" in key or b"xxxxxxxx" in key.lower():
        return True
    return all(len(run) < 20 and run.isalpha() and run.islower() for run in _LONG_RUN.findall(key))
