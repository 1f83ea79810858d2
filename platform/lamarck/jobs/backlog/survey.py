"""Drafts a backlog's header from a repository. Its tests run once, in a sandbox."""

import asyncio
import re
from pathlib import Path

import pygit2

from lamarck.genomes.layout import content
from lamarck.jobs.checkers.commands import Commands
from lamarck.jobs.checkers.failures import failures_in
from lamarck.jobs.checks import Command
from lamarck.jobs.conventions import conventions_of
from lamarck.jobs.fields import BadJob
from lamarck.jobs.folders import Defaults
from lamarck.jobs.kits import Kit
from lamarck.jobs.reading import dependencies
from lamarck.jobs.records import CheckerFailed
from lamarck.jobs.repositories import files_of, needing_every_object, open_repository
from lamarck_boot.tree import Tree
from lamarck_ledger.errors import LamarckError

_RULE = re.compile(r"^[-*] +((?:never|do not|don't|always)\b.{5,200})$", re.I | re.M)
# What these hold is run by the owner's own tools, so a merged change there would leave the sandbox.
_RUN_OUTSIDE = (
    *(".github", ".gitlab-ci.yml", ".githooks", ".husky", ".pre-commit-config.yaml", ".envrc"),
    *(".vscode", ".gitattributes", ".gitmodules"),
)
_EXAMPLE = """\
<!--
## 1. Say what is to be done
- Status: todo
- Depends on: none
- Gate: none
- Check: `a command that fails now, and passes when this is done`

Describe the work here, and take away the comment's marks.
-->
"""


async def survey(path: Path, commands: Commands, given: Defaults) -> tuple[str, str]:
    """The draft, and a sentence on how the tests went."""
    branch, files = await asyncio.to_thread(_default_branch, path)
    usual = conventions_of(files)
    command, install = given.command or usual.command, given.install or usual.install
    failures: list[str] = []
    finding = "No tests were found. Name a test command in the header, or give --command."
    if command:
        kit = Kit(files, dependencies=dependencies(install, files))
        failures, finding = await _try(commands, Command(command=command), kit)
    guides = b"\n".join(content(files, name) for name in ("AGENTS.md", "CONTRIBUTING.md"))
    rules = _RULE.findall(guides.decode(errors="replace").replace("\r", ""))[:20]
    lines = [
        "# Backlog\n",
        f"- Test command: {_span(command)}",
        f"- Install: {_span(install)}",
        f"- Default branch: {branch}",
        _listed("Known failures", [f"`{name}`" for name in failures]),
        _listed("Hard rules", rules),
        f"- Never change: {', '.join(map(_span, _RUN_OUTSIDE))}",
        "- Merge: no\n",
        _EXAMPLE,
    ]
    return "\n".join(lines), finding


@needing_every_object()
def _default_branch(path: Path) -> tuple[str, Tree]:
    git = open_repository(path)
    remote = git.references.get("refs/remotes/origin/HEAD")
    usual = (str(remote.target).removeprefix("refs/remotes/origin/") if remote else "main",)
    local = set(git.branches.local)
    names = (*usual, "main", "master", git.head.shorthand, *sorted(local))
    branch = next((name for name in names if name in local), None)
    if branch is None:
        raise LamarckError(f"The repository at {path} has no branch.")
    try:
        return branch, files_of(git.branches.local[branch].peel(pygit2.Commit))
    except BadJob as error:
        raise LamarckError(f"The repository is too large for a job: {error}.") from None


async def _try(commands: Commands, check: Command, kit: Kit) -> tuple[list[str], str]:
    try:
        outcome = await commands.run(check, kit, {})
    except CheckerFailed as failure:
        return [], f"The tests could not be run. {failure}"
    if outcome.exit_code == 0:
        return [], "The tests pass."
    if failures := failures_in(outcome.output):
        return failures, f"The tests ran, and {len(failures)} failed. The header lists them."
    return [], f"The tests did not finish. Mend the header's commands.\n{outcome.output[-1000:]}"


def _span(text: str | None) -> str:
    return "none" if not text else f"`` {text} ``" if "`" in text else f"`{text}`"


def _listed(key: str, values: list[str]) -> str:
    return "\n  - ".join([f"- {key}:", *values]) if values else f"- {key}: none"
