"""Jobs from folders: Lamarck's own layout, Harbor's and Exercism's.

What the agent receives is always chosen by an allow-list, as such folders hold their own answers.
"""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from lamarck.jobs import fields, harbor, splits
from lamarck.jobs.checkers import tampering
from lamarck.jobs.checks import Command, Seconds
from lamarck.jobs.fields import BadJob
from lamarck.jobs.kits import Kit, Kits
from lamarck.jobs.reading import dependencies, pip_install, require_portable, text_at, tree_at
from lamarck.jobs.records import NewJob, Rejection, Split
from lamarck.jobs.sources import Imported
from lamarck_boot.tree import File
from lamarck_ledger.errors import LamarckError

IN_PLACE = "The files are in /job. Change them there: your changes are what you hand in."
_MARKS = ("job.toml", "instruction.md", "task.toml", ".meta/config.json")
_DEEPEST = 4
# An exercise's config.json need not list these, though its tests do not run without them.
_BUILD_FILES = (
    "go.mod",
    "go.sum",
    "Cargo.toml",
    "package.json",
    "babel.config.js",
    "jest.config.js",
)
# Exercism's JavaScript tracks switch off every test but the first.
_SWITCHED_OFF = re.compile(rb"\bx(?=(test|it|describe)\()")


@dataclass(frozen=True)
class Defaults:
    """For jobs that do not say."""

    command: str | None = None
    install: str | None = None
    split: Split | None = None


class _Settings(BaseModel, extra="forbid"):
    """A job.toml that has a test command."""

    id: str | None = None
    split: str = ""
    install: str | None = None
    command: str | None = None
    expect: str | None = None
    protected: tuple[str, ...] = ()
    editable: tuple[str, ...] = ()
    timeout_seconds: Seconds = 600


def job_folders(root: Path, depth: int = 0) -> Iterator[Path]:
    if any((root / mark).is_file() for mark in _MARKS):
        yield root
    elif depth < _DEEPEST:
        for path in sorted(root.iterdir()):
            if path.is_dir() and not path.is_symlink() and not path.name.startswith("."):
                yield from job_folders(path, depth + 1)


def read_folders(root: Path, kits: Kits, defaults: Defaults) -> Imported:
    imported = Imported([], [])
    for folder in job_folders(root):
        name = folder.name if folder == root else folder.relative_to(root).as_posix()
        try:
            job, kit = _read(folder, defaults)
            job = with_kit(job, kit, kits)
        except (BadJob, OSError) as error:
            imported.rejected.append(Rejection(0, str(error), name))
        else:
            split = defaults.split or job.split
            imported.jobs.append(replace(job, id=job.id or name, split=split, source=root.name))
    if not imported.jobs and not imported.rejected:
        raise LamarckError(
            f"{root} holds no job: no folder in it has an instruction.md. "
            "For a git repository's fix commits, add --fixes."
        )
    return imported


def with_kit(job: NewJob, kit: Kit, kits: Kits) -> NewJob:
    require_portable(kit.files)
    kits.require_no_secret("its text", job.prompt.encode())
    job = replace(job, kit=kits.put(kit), has_files=bool(kit.files))
    if not isinstance(job.check, Command):
        return job
    prompt, likeness = f"{job.prompt}\n\n{IN_PLACE}", job.likeness or _likeness(job, kit)
    return replace(job, prompt=prompt, has_files=True, likeness=likeness)


def _likeness(job: NewJob, kit: Kit) -> str:
    visible = [file for path, file in kit.files.items() if tampering.is_test(path)]
    tests = sorted(b"".join(file.data.split()) for file in [*visible, *kit.hidden.values()])
    marks = [hashlib.sha256(each).hexdigest() for each in tests]
    return splits.fingerprint("".join(marks) or f"{job.prompt}{job.check}")


def _read(folder: Path, defaults: Defaults) -> tuple[NewJob, Kit]:
    if (folder / "task.toml").exists():
        return harbor.read(folder, _toml(folder / "task.toml"), defaults.install)
    if (folder / ".meta/config.json").exists():
        return _exercise(folder, defaults)
    given = _toml(folder / "job.toml") if (folder / "job.toml").exists() else {}
    prompt = text_at(folder / "instruction.md").strip()
    if not prompt:
        raise BadJob("its instruction.md is empty")
    files, hidden = tree_at(folder / "files"), tree_at(folder / "hidden")
    hidden |= {f"tests/{path}": file for path, file in tree_at(folder / "tests").items()}
    listed = ["-r", "requirements.txt"] * ("requirements.txt" in files)
    install = str(given.get("install") or defaults.install or pip_install(listed) or "")
    kit = Kit(files, hidden, tree_at(folder / "solution"), dependencies(install, files))
    if "command" not in given and given.keys() & {"answer", *fields.IN_PLACE_OF_AN_ANSWER}:
        return _answered(prompt, given), kit
    try:
        settings = _Settings(**{"command": defaults.command} | given)
    except ValidationError as error:
        raise BadJob(f"in job.toml, {fields.complaint(error)}") from None
    if not settings.command:
        raise BadJob("it has no test command; put one in job.toml, or give --command")
    check = Command(**settings.model_dump(exclude={"id", "split", "install"}))
    return NewJob(prompt, "", settings.id, fields.split_from(settings.split), check=check), kit


def _answered(prompt: str, given: Mapping[str, object]) -> NewJob:
    def cell(name: str) -> str:
        value = given.get(name, "")
        return value if isinstance(value, str) else json.dumps(value, default=str)

    check, answer = fields.check_from(cell, cell("answer"))
    return NewJob(prompt, answer, cell("id") or None, fields.split_from(cell("split")), check=check)


def _exercise(folder: Path, defaults: Defaults) -> tuple[NewJob, Kit]:
    if not defaults.command:
        raise BadJob("an Exercism exercise names no test command; give --command")
    everything = tree_at(folder)
    try:
        named = json.loads(text_at(folder / ".meta/config.json"))["files"]

        def chosen(*roles: str) -> dict[str, File]:
            return {path: everything[path] for role in roles for path in named.get(role, ())}

        examples = chosen("example", "exemplar").values()
        solution = dict(zip(named["solution"], examples, strict=False))
        files, hidden = chosen("solution", "editor", "invalidator"), chosen("test")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadJob(f"its .meta/config.json does not list its files ({error!r:.100})") from None
    files |= {name: everything[name] for name in _BUILD_FILES if name in everything}
    for path in {*filter(tampering.is_test, files)} - {*named["solution"]}:
        hidden[path] = files.pop(path)
    for path in (each for each in hidden if each.endswith((".js", ".ts"))):
        hidden[path] = File(_SWITCHED_OFF.sub(b"", hidden[path].data))
    pages = (
        folder / ".docs" / f"{n}.md"
        for n in ("introduction", "instructions", "instructions.append")
    )
    prompt = "\n\n".join(text_at(page).strip() for page in pages if page.exists())
    if not prompt:
        raise BadJob("it has no .docs/instructions.md")
    editable = tuple(path for path in named["solution"] if path not in _BUILD_FILES)
    check = Command(command=defaults.command, editable=editable)
    kit = Kit(files, hidden, solution, dependencies(defaults.install, files))
    return NewJob(prompt, "", check=check), kit


def _toml(path: Path) -> dict[str, Any]:
    try:
        # As text, so that an answer of 1.50 stays as it was written.
        return tomllib.loads(text_at(path), parse_float=str)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadJob(f"its {path.name} is not valid TOML: {error}") from None
