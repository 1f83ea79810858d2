from difflib import unified_diff
from pathlib import Path

from editing import replace_once
from session import Session
from wake import GENOME, HARNESS, Json

from tools.self_test import self_test

NEEDS = "LAMARCK_SELFTEST"
MAX_CHANGED_LINES = 150


def harness_patch(session: Session, reason: str, edits: list[Json]) -> str:
    """Change your own code from the next wake on. Each edit is {path, old, new}; an empty `old`
    makes a new file. Undone if the self-test fails."""
    if not reason.strip() or not edits:
        raise ValueError("a patch needs a reason and at least one edit")
    before, after = _plan(edits)
    changed = sum(_changed_lines(before[path] or "", after[path]) for path in after)
    if changed > MAX_CHANGED_LINES:
        raise ValueError(f"the patch changes {changed} lines; the limit is {MAX_CHANGED_LINES}")
    try:
        for path, text in after.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        self_test(session)
    except Exception:
        for path, original in before.items():
            if original is None:
                path.unlink(missing_ok=True)
            else:
                path.write_bytes(original.encode())
        raise
    session.api.attempt("/edits", {"reason": reason})
    return "The patch passed the self-test."


def _plan(edits: list[Json]) -> tuple[dict[Path, str | None], dict[Path, str]]:
    """Each file's text before (None for a new file) and after. Nothing is written yet."""
    before: dict[Path, str | None] = {}
    after: dict[Path, str] = {}
    for edit in edits:
        path = (GENOME / edit["path"]).resolve()
        if not path.is_relative_to(HARNESS):
            raise ValueError(f"{edit['path']} is not under harness/")
        before.setdefault(path, path.read_bytes().decode() if path.exists() else None)
        text = after.get(path, before[path])
        if text is None and edit.get("old"):
            raise FileNotFoundError(edit["path"])
        new = edit["new"]
        after[path] = new if text is None else replace_once(text, edit.get("old", ""), new)
    return before, after


def _changed_lines(old: str, new: str) -> int:
    diff = list(unified_diff(old.splitlines(), new.splitlines(), n=0))[2:]
    return sum(line[0] in "+-" for line in diff)
