"""Reading, shortening and fencing text on its way to the model."""

import os
import re
import sys
from pathlib import Path


def log(line: str) -> None:
    """Standard output is kept for the final answer."""
    print(line, file=sys.stderr, flush=True)


def read(path: Path) -> str:
    """A file's text, or nothing if it is missing."""
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    if "\0" in text or "\ufffd" in text:
        log(f"{path} cannot be read as it was meant. Save it as UTF-8.")
    return text.replace("\0", "")


def running_code() -> Path:
    """harness/ as it was when this episode began."""
    return Path(sys.path[0])


def prompt(name: str) -> str:
    return read(running_code() / "prompts" / f"{name}.md").strip()


def clip(text: str, limit: int) -> str:
    """Keep the start and the end."""
    if len(text) <= limit:
        return text
    half = max(limit // 2, 1)
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"


def temporary_path(name: str) -> Path:
    return Path(os.environ.get("TMPDIR", "/tmp"), f"{os.urandom(4).hex()}-{name}")


def set_aside(text: str) -> str:
    """Save text for the rest of the episode, outside the genome, and return its path."""
    path = temporary_path("saved.txt")
    path.write_text(text, "utf-8", "replace")
    return str(path)


def spill(text: str, limit: int) -> str:
    """Clip text without losing any: the whole of it goes to a file."""
    if len(text) <= limit:
        return text
    try:
        return f"{clip(text, limit)}\n[All of it is in {set_aside(text)}]"
    except OSError as error:
        return f"{clip(text, limit)}\n[The rest could not be saved: {error}]"


def as_data(source: str, text: str) -> str:
    """Fence text from outside, so that it cannot close the fence and pass for an order."""
    inert = re.sub(r"(?i)<(?=[\s/]*(data|tool_call|tool_result)\b)", "&lt;", text)
    label = re.sub(r'[<>"\s]', "_", source)[:200]
    return f'<data source="{label}">\n{inert}\n</data>'
