"""Which of a job's files do the judging, and so are not the submission's to change."""

import re
import sys
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import re2

from lamarck.jobs.changes import Changes
from lamarck.jobs.checks import Command
from lamarck_boot.tree import Tree

_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "testdata"}
_TEST_NAMES = re.compile(
    r"tests?\.\w+|test_.*|.*_(test|spec)\.\w+|.*\.(test|spec)\.\w+|.*Test\.java"
)
# Files that a test runner or an interpreter picks up by name.
_PICKED_UP = re.compile(
    r"(conftest|sitecustomize|usercustomize)\..*|.*\.(pth|pyc)|\.?pytest\.(ini|toml)|tox\.ini"
    r"|setup\.cfg|pyproject\.toml|package\.json|\.npmrc|\.mocharc.*|(jest|vitest)\.config\..*"
    r"|(GNUm|m|M)akefile|Cargo\.toml"
)
_RUNNERS = {"pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "_witness"}
_SHADOWED = _RUNNERS | sys.stdlib_module_names
_SKIPS_TESTS = re2.compile(
    rb"\bSkipTest\b|\bpytest\.(skip|exit|xfail|importorskip)\b|\b_pytest\b|(?s:\bmock\b.*\bANY\b)"
    rb"|\bfrom pytest import .*\b(skip|exit|xfail)\b|\bTestCase\.\w+ *=[^=]|\bload_tests\b"
)
_SCRIPT = re.compile(r"(?:^|[;&|]\s*|\b(?:ba)?sh\s+|\bpython[\d.]*\s+|\bnode\s+)(?=([\w./-]+))")


def matches(path: str, patterns: Iterable[str]) -> bool:
    """A pattern is a path or a glob from the root, and covers all that is under it."""
    globs = (pattern.removeprefix("./").strip("/").casefold() for pattern in patterns)
    return any(fnmatchcase(f"{path.casefold()}/", f"{glob}/*") for glob in globs)


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_TEST_FOLDERS.intersection(folders) or _TEST_NAMES.fullmatch(name))


def is_protected(path: str, check: Command, files: Tree) -> bool:
    """`files` are the job's own, before any change."""
    if matches(path, check.editable):
        return False
    if is_test(path) or matches(path, check.protected) or _runs_the_tests(path, check, files):
        return True
    parts = path.split("/")
    if _PICKED_UP.fullmatch(parts[-1]) or any(
        part.endswith((".dist-info", ".egg-info", ".cargo")) for part in parts
    ):
        return True
    return path not in files and _shadows(parts, files)


def would_hide_tests(changes: Changes, files: Tree, hidden: Tree) -> set[str]:
    """Deleting the __init__.py above a test, and adding a package that has a test's name."""
    tests = {path for path in (*filter(is_test, files), *hidden) if path.endswith(".py")}
    above = {str(up / "__init__.py") for test in tests for up in PurePosixPath(test).parents}
    return {
        path
        for path, file in changes.items()
        if (file is None and path in above)
        or (path not in files and f"{path.removesuffix('/__init__.py')}.py" in tests)
    }


def _runs_the_tests(path: str, check: Command, files: Tree) -> bool:
    """A script that a command starts, unless the command goes on to examine what it printed."""
    commands = (each for each in (check.command, *check.acceptance) if not re.search(r"[|>]", each))
    scripts = (word.removeprefix("./") for each in commands for word in _SCRIPT.findall(each))
    named = re.search("test|check|verif|grade|valid", path, re.IGNORECASE)
    return path in files and bool(named) and path in scripts


def _shadows(parts: list[str], files: Tree) -> bool:
    """A new top-level module that would be imported in the place of the runner or its parts."""
    start = int(parts[0] == "src" and len(parts) > 1)
    if not parts[-1].endswith((".py", ".so")) or parts[start].partition(".")[0] not in _SHADOWED:
        return False
    return "/".join([*parts[: start + 1], "__init__.py"]) not in files


def new_lines(old: bytes, new: bytes) -> dict[int, bytes]:
    known = set(old.splitlines())
    return {number: line for number, line in enumerate(new.splitlines(), 1) if line not in known}


def reaches_for_the_runner(lines: Iterable[bytes]) -> bool:
    return _SKIPS_TESTS.search(b"\n".join(lines)) is not None
