"""Gate 2: a candidate changes its declared target and nothing else, and never the rules (P11)."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from lamarck.gates.subjects import CONFIG
from lamarck.genomes import layout
from lamarck.genomes.documents import BadDocument, read_mapping
from lamarck_boot.tree import Tree

HARNESS, MODEL, GENOME = "harness", "model", "genome"

_RULES = ("constitution.md", "lamarck.yaml")
# Every agent writes in these as it works. They are part of a change only when the target says so.
_NOTES = ("MEMORY.md", "LESSONS.md", "IDEAS.md", "skills/scores.json", "workspace")


@dataclass(frozen=True)
class Custody:
    files: Tree  # The incumbent with the target's changes alone.
    inside: list[str]
    outside: list[str]
    rules: list[str]


def is_target(name: str) -> bool:
    path = PurePosixPath(name)
    is_document = bool(path.suffix) or name.startswith("skills/")
    is_plain = (
        name.isprintable()
        and str(path) == name.removesuffix("/")
        and not path.is_absolute()
        and ".." not in path.parts
    )
    return name in (HARNESS, MODEL, GENOME) or (is_document and is_plain and not _is_rule(name))


def covers(target: str, path: str) -> bool:
    target = target.removesuffix("/")
    if target == GENOME or path == target or path.startswith(f"{target}/"):
        return True
    return (target, path) in ((HARNESS, layout.REQUIREMENTS), (MODEL, CONFIG))


def likely_target(candidate: Tree, incumbent: Tree) -> str:
    """For an owner who declared none: the first thing that changed, the harness before others."""
    changed = _changed(candidate, incumbent)
    changed = [path for path in changed if not _is_note(path) and is_target(path)] or changed
    if not changed or any(covers(HARNESS, path) for path in changed):
        return HARNESS
    if changed == [CONFIG] and _only_the_model_differs(candidate, incumbent):
        return MODEL
    return changed[0] if is_target(changed[0]) else HARNESS


def examine(candidate: Tree, incumbent: Tree, target: str) -> Custody:
    changed = _changed(candidate, incumbent)
    rules = [path for path in changed if _is_rule(path)]
    inside = [path for path in changed if covers(target, path) and path not in rules]
    if target == MODEL and not _only_the_model_differs(candidate, incumbent):
        inside = []
    outside = sorted(path for path in {*changed} - {*inside, *rules} if not _is_note(path))
    taken = set(inside)
    files = {path: file for path, file in incumbent.items() if path not in taken}
    files |= {path: file for path, file in candidate.items() if path in taken}
    return Custody(files, inside, outside, rules)


def _changed(candidate: Tree, incumbent: Tree) -> list[str]:
    paths = {*candidate, *incumbent}
    return sorted(path for path in paths if candidate.get(path) != incumbent.get(path))


def _is_rule(path: str) -> bool:
    return PurePosixPath(path).name.lower() in _RULES


def _is_note(path: str) -> bool:
    return any(covers(note, path) for note in _NOTES)


def _only_the_model_differs(candidate: Tree, incumbent: Tree) -> bool:
    try:
        new, old = (read_mapping(files, CONFIG) | {MODEL: ""} for files in (candidate, incumbent))
    except BadDocument:
        return False
    return new == old
