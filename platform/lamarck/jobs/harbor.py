"""A task in Harbor's layout, fitted to a sandbox whose root is read-only.

No image is built. The Dockerfile is read for its working folder, the files that it copies there and
the Python packages that it or the tests install. The audit shows whether that was enough.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from lamarck.jobs.checkers.commands import HARBOR_LOGS, HARBOR_SOLUTION, HARBOR_TESTS
from lamarck.jobs.checks import Command, Seconds
from lamarck.jobs.fields import BadJob, complaint
from lamarck.jobs.installers import offline, pip_arguments
from lamarck.jobs.kits import Kit
from lamarck.jobs.reading import dependencies, pip_install, text_at, tree_at
from lamarck.jobs.records import NewJob
from lamarck_boot.tree import File, Tree


class _Verifier(BaseModel):
    timeout_sec: Seconds = 600


class _Environment(BaseModel):
    workdir: str | None = None


class _Task(BaseModel):
    verifier: _Verifier = _Verifier()
    environment: _Environment = _Environment()


def read(folder: Path, given: Mapping[str, Any], install: str | None) -> tuple[NewJob, Kit]:
    try:
        task = _Task.model_validate(given)
    except ValidationError as error:
        raise BadJob(f"in task.toml, {complaint(error)}") from None
    context, tests = tree_at(folder / "environment"), tree_at(folder / "tests")
    if "test.sh" not in tests:
        raise BadJob("it has no tests/test.sh")
    workdir, placed, packages = _follow(context)
    script, wanted = offline(_unix("test.sh", tests["test.sh"].data).decode("latin-1"))
    tests["test.sh"] = File(script.encode("latin-1"), True)
    packages += [*_follow(tests)[2], *wanted]
    workdir = (task.environment.workdir or workdir).rstrip("/") or "/app"
    places = {workdir: "/job", "/tests": HARBOR_TESTS, "/solution": HARBOR_SOLUTION}
    places["/logs"] = HARBOR_LOGS
    # Not within a longer path or an address, as in `src/tests`, though `${DIR:-/tests}` counts.
    absolute = re.compile(
        rf"(?<![\w./~}})*])(?<!\w-)({'|'.join(map(re.escape, places))})(?![\w-]|\.\w)".encode()
    )

    def moved(data: bytes) -> bytes:
        if b"\0" in data:
            return data
        return absolute.sub(lambda found: places[found[0].decode()].encode(), data)

    def fitted(tree: Tree) -> Tree:
        return {
            path: File(moved(_unix(path, file.data)), file.executable)
            for path, file in tree.items()
        }

    if outside := [path for path in placed if not path.startswith(f"{workdir}/")]:
        raise BadJob(f"its Dockerfile copies {outside[0]}, which is outside {workdir}")
    files = fitted({path.removeprefix(f"{workdir}/"): file for path, file in placed.items()})
    solution = fitted(tree_at(folder / "solution"))
    packages = [word.removeprefix(f"{workdir}/") for word in packages]
    needs = dependencies(install or pip_install(packages), files)
    check = Command(
        command=f"bash {HARBOR_TESTS}/test.sh",
        harbor=True,
        timeout_seconds=task.verifier.timeout_sec,
    )
    prompt = moved(text_at(folder / "instruction.md").strip().encode()).decode()
    if not prompt:
        raise BadJob("its instruction.md is empty")
    kit = Kit(files, fitted(tests), solution if "solve.sh" in solution else {}, needs)
    return NewJob(prompt, "", check=check), kit


def _unix(path: str, data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n") if path.endswith(".sh") else data


def _follow(context: Tree) -> tuple[str, dict[str, File], list[str]]:
    """The working folder, the copied files by absolute path, and the arguments for pip."""
    workdir, packages = "/", []
    placed: dict[str, File] = {}
    text = context.get("Dockerfile", File(b"")).data.decode("utf-8-sig", errors="replace")
    text = re.sub(r"(?m)^[ \t]*#.*\n", "", text)  # Also from within a continued line.
    for line in re.sub(r"\\\s*\n", " ", text).splitlines():
        word, _, rest = " ".join(line.split()).partition(" ")
        try:
            match word.upper():
                case "WORKDIR":
                    workdir = posixpath.join(workdir, rest.strip("\"'"))
                case "COPY" | "ADD" if "--from=" not in rest:
                    words = shlex.split(re.sub(r'^\[|\]$|(?<="),', " ", rest))
                    *sources, target = (each for each in words if not each.startswith("--"))
                    placed |= dict(_copied(context, sources, posixpath.join(workdir, target)))
                case "RUN":
                    packages += pip_arguments(re.sub(r"^(--\S+ )+", "", rest))
        except ValueError:
            raise BadJob(f"this line of its Dockerfile cannot be read: {line:.100}") from None
    return workdir, placed, packages


def _copied(context: Tree, sources: list[str], target: str) -> Iterator[tuple[str, File]]:
    for source in map(posixpath.normpath, sources):
        for path, file in context.items():
            if source == "." or path.startswith(f"{source}/"):
                name = posixpath.relpath(path, source) if path != "Dockerfile" else None
            elif fnmatchcase(path, source) and path.count("/") == source.count("/"):
                into_folder = target.endswith(("/", "/.")) or (
                    "." in posixpath.basename(path) and "." not in posixpath.basename(target)
                )
                name = posixpath.basename(path) if into_folder else "."
            else:
                name = None
            if name:
                yield posixpath.normpath(posixpath.join(target, name)), file
