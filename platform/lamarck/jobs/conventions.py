"""How a project is probably installed and tested, judged from its files without running any."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

from lamarck.genomes.layout import content
from lamarck.jobs.checkers.tampering import is_test
from lamarck.jobs.reading import pip_install
from lamarck_boot.tree import Tree

_REQUIREMENTS = re.compile(
    r"(requirements([-_/](dev|tests?|base))?|(dev|test)[-_]requirements)\.txt"
)
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_OTHERS = {
    "package.json": ("npm test", "cp package*.json /deps && npm install --prefix /deps"),
    "go.mod": ("go test ./...", None),
    "Cargo.toml": ("cargo test --offline --no-fail-fast", None),
}


@dataclass(frozen=True)
class Conventions:
    command: str | None = None
    some_tests: str | None = None
    """Runs only the files that stand in the place of {tests}."""
    install: str | None = None


def conventions_of(files: Tree) -> Conventions:
    tests = [path for path in files if is_test(path) and path.endswith(".py")]
    if tests:
        return _python(files, tests)
    for name, (command, install) in _OTHERS.items():
        if name in files:
            return Conventions(command, command, install)
    make = "make test" if re.search(rb"(?m)^test:", content(files, "Makefile")) else None
    return Conventions(make, make)


def _python(files: Tree, tests: list[str]) -> Conventions:
    wanted = [word for path in files if _REQUIREMENTS.fullmatch(path) for word in ("-r", path)]
    wanted += _declared(content(files, "pyproject.toml"))
    python = "PYTHONPATH=src:$PYTHONPATH " * any(p.startswith("src/") for p in files) + "python3"
    if any(re.search(rb"(?m)^(def test|(import|from) pytest)", files[path].data) for path in tests):
        command = f"{python} -m pytest -q -rfE"
        return Conventions(command, f"{command} {{tests}}", pip_install([*wanted, "pytest"]))
    loose = [top for top in ("tests", "test") if f"{top}/__init__.py" not in files]
    start = next((f" -s {top}" for top in loose if any(p.startswith(f"{top}/") for p in tests)), "")
    command = f"{python} -m unittest"
    return Conventions(f"{command} discover{start}", f"{command} {{tests}}", pip_install(wanted))


def _declared(pyproject: bytes) -> list[str]:
    try:
        document: Any = tomllib.loads(pyproject.decode("utf-8-sig"))
        project = document.get("project", {})
        groups = project.get("optional-dependencies", {}) | document.get("dependency-groups", {})
        group: list[object] = next((groups[name] for name in _TEST_GROUPS if name in groups), [])
        return [
            each for each in [*project.get("dependencies", []), *group] if isinstance(each, str)
        ]
    except (ValueError, TypeError, AttributeError):
        return []
