"""Source as lines of HTML. Lexers can be made to run for hours, so a helper process calls this."""

from functools import cache
from html import escape
from pathlib import PurePosixPath
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String

MAX_LINES = 3000
MAX_BYTES = 200_000

_LANGUAGES = {
    ".py": "python",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".jsonl": "json",
    ".md": "markdown",
    ".sh": "bash",
    ".toml": "toml",
    ".js": "javascript",
    ".ts": "typescript",
    ".html": "html",
    ".css": "css",
    ".sql": "sql",
}
_CLASSES = (
    ("comment", (Comment,)),
    ("string", (String,)),
    ("literal", (Number, Keyword.Constant, Name.Builtin)),
    ("keyword", (Keyword, Operator.Word)),
    ("named", (Name.Function, Name.Class, Name.Tag, Generic.Heading, Generic.Subheading)),
)


def readable(data: bytes) -> tuple[str, bool]:
    """The start of a file, and whether there is more. Lines end where git says that they do."""
    lines = data[:MAX_BYTES].decode(errors="replace").removesuffix("\n").split("\n")
    text = "\n".join(line.removesuffix("\r").replace("\r", "\\r") for line in lines[:MAX_LINES])
    return text, len(data) > MAX_BYTES or len(lines) > MAX_LINES


def plain(text: str) -> list[str]:
    return escape(text).split("\n")


@cache
def _style(kind: Any) -> str | None:
    return next((name for name, kinds in _CLASSES if any(kind in each for each in kinds)), None)


def highlighted(path: str, text: str) -> list[str]:
    language = _LANGUAGES.get(PurePosixPath(path).suffix.lower(), "text")
    lines = [""]
    for kind, value in get_lexer_by_name(language, stripnl=False).get_tokens(text + "\n"):
        style = _style(kind)
        for number, part in enumerate(plain(value)):
            if number:
                lines.append("")
            lines[-1] += f'<span class="{style}">{part}</span>' if style and part else part
    return lines[:-1]
