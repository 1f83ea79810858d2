"""Decides what is kept of the genome that comes back from a sandbox."""

from dataclasses import dataclass

from lamarck.genomes import layout
from lamarck_boot.tree import File, Tree
from lamarck_gateway.secrets.redaction import Redactor

MAX_NOTES_BYTES = 1024 * 1024
MAX_HISTORY_BYTES = 64 * 1024


@dataclass(frozen=True)
class Kept:
    genome: Tree
    notices: tuple[str, ...]  # What was not kept, to be told to the agent.


def keep(before: Tree, returned: Tree, redactor: Redactor) -> Kept:
    cleaned = redacted(returned, redactor, already_clean=before)
    genome, notices = cleaned.genome, list(cleaned.notices)

    last_good = layout.inside(before, layout.LAST_GOOD)
    if layout.inside(genome, layout.LAST_GOOD) != last_good:
        notices.append(f"{layout.LAST_GOOD}: only the platform writes here")
    genome = layout.with_folder(genome, layout.LAST_GOOD, last_good)

    ancestry = layout.content(before, layout.ANCESTRY)
    if layout.content(genome, layout.ANCESTRY) != ancestry:
        notices.append(f"{layout.ANCESTRY}: only the platform writes this")
    genome = layout.with_file(genome, layout.ANCESTRY, ancestry)

    for path in layout.APPEND_ONLY:
        old, new = layout.content(before, path), layout.content(genome, path)
        if not new.startswith(old):
            notices.append(f"{path}: append-only, so the old lines were put back")
            new = _old_then_new_lines(old, new)
        if len(new) > max(MAX_NOTES_BYTES, len(old)):
            notices.append(f"{path}: the addition would take it past {MAX_NOTES_BYTES:,} bytes")
            new = old
        genome = layout.with_file(genome, path, new)
    return Kept(genome, tuple(notices))


def redacted(tree: Tree, redactor: Redactor, *, already_clean: Tree | None = None) -> Kept:
    genome, notices = {}, []
    for path, file in tree.items():
        if already_clean and already_clean.get(path) == file:
            genome[path] = file
        elif (safe_path := redactor.redact(path)) != path:
            notices.append(f"{safe_path}: its name held a secret")
        else:
            genome[path] = File(redactor.redact_bytes(file.data), file.executable)
            if genome[path] != file:
                notices.append(f"{path}: a secret in it was redacted")
    return Kept(genome, tuple(notices))


def with_recent_history(genome: Tree) -> Tree:
    """Every commit stores these files again, so their oldest lines live on only in git history."""
    for path in layout.HISTORIES:
        history = layout.content(genome, path)
        if len(history) > MAX_HISTORY_BYTES:
            recent = history[-MAX_HISTORY_BYTES // 2 :].partition(b"\n")[2]
            genome = layout.with_file(genome, path, recent)
    return genome


def _old_then_new_lines(old: bytes, new: bytes) -> bytes:
    known = set(old.splitlines())
    added = b"".join(line + b"\n" for line in new.splitlines() if line not in known)
    return old + (b"\n" if added and not old.endswith(b"\n") else b"") + added
