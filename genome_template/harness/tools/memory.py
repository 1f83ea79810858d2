import threading
from typing import Literal

from context import MAX_MEMORY_CHARACTERS
from text import read
from wake import GENOME

FILES = {"lesson": "LESSONS.md", "idea": "IDEAS.md"}
_lock = threading.Lock()  # sub-agents share the files


def memory(action: Literal["add", "remove", "lesson", "idea"], text: str) -> str:
    """Add or remove a fact that you see at every wake, or record a lesson or an idea for good."""
    path = GENOME / FILES.get(action, "MEMORY.md")
    text = " ".join(text.split())
    if not text:
        raise ValueError("the text is empty")
    with _lock:
        kept = read(path)
        if action == "remove":
            lines = kept.splitlines(keepends=True)
            matches = [line for line in lines if text in line]
            if len(matches) != 1:
                raise ValueError(f"{len(matches)} lines match; quote exactly one of:\n{kept}")
            lines.remove(matches[0])
            path.write_text("".join(lines), "utf-8")
            return "Removed."
        if f"- {text}" in kept.splitlines():
            return "Already there."
        if action == "add" and len(kept) + len(text) > MAX_MEMORY_CHARACTERS:
            raise ValueError(f"memory is full; remove something first:\n{kept}")
        with path.open("a", encoding="utf-8") as file:
            file.write(("" if kept.endswith("\n") else "\n") + f"- {text}\n")
    return "Saved."
