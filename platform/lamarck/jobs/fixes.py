"""Jobs from a repository's history: each fix is rolled back, and its tests are kept, hidden."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

import pygit2
from pygit2.enums import SortMode

from lamarck.jobs import splits
from lamarck.jobs.changes import between
from lamarck.jobs.checkers.tampering import is_test, new_lines
from lamarck.jobs.checks import Command
from lamarck.jobs.conventions import conventions_of
from lamarck.jobs.fields import BadJob
from lamarck.jobs.folders import Defaults, with_kit
from lamarck.jobs.kits import Kit, Kits
from lamarck.jobs.reading import dependencies
from lamarck.jobs.records import NewJob, Rejection, Split
from lamarck.jobs.repositories import files_of, name_of, needing_every_object
from lamarck.jobs.sources import Imported
from lamarck_boot.tree import File
from lamarck_ledger.errors import LamarckError

_A_FIX = re.compile(r"\b((bug|hot)?fix\w*|bugs?|regression|crash\w*|resolves?|closes?)\b", re.I)
_TRAILER = re.compile(r"^[\w-]+-by: .*\n?", re.IGNORECASE | re.MULTILINE)
_RUNNABLE = re.compile(r"(.*/)?(tests?\.py|test_[^/]*|[^/]*[._](test|spec)\.\w+)")


def source_of(repository: pygit2.Repository) -> str:
    return f"{name_of(repository)} fixes"


@needing_every_object()
def read_fixes(
    repository: pygit2.Repository,
    kits: Kits,
    defaults: Defaults,
    limit: int,
    known: Mapping[str, Split],
) -> Imported:
    """The newest `limit` commits that speak of a fix, and change both tests and code."""
    imported, history, taken = Imported([], []), [], 0
    walk = repository.walk(repository.head.target, SortMode.TOPOLOGICAL | SortMode.TIME)
    commits = [commit.id for commit in walk]
    for later, key in enumerate(commits):
        commit = repository[key].peel(pygit2.Commit)
        job_id = f"{name_of(repository)}-{str(commit.id)[:10]}"
        if taken < limit and _is_a_fix(commit):
            taken += 1
            try:
                job = with_kit(*_rolled_back(commit, defaults), kits)
            except BadJob as error:
                imported.rejected.append(Rejection(0, str(error), job_id))
                continue
            job = replace(job, id=job_id, position=len(commits) - later)
            imported.jobs.append(replace(job, source=source_of(repository)))
        elif job_id not in known:
            continue
        history.append(job_id)
    if not taken:
        raise LamarckError(
            f"No commit of {name_of(repository)} speaks of a fix and changes both tests and code."
        )
    split_of = splits.by_age(history[::-1], known)
    jobs = [replace(job, split=defaults.split or split_of[str(job.id)]) for job in imported.jobs]
    return Imported(jobs[::-1], imported.rejected)


def _is_a_fix(commit: pygit2.Commit) -> bool:
    if len(commit.parents) != 1 or not _A_FIX.search(commit.message):
        return False
    paths = [
        delta.new_file.path for delta in commit.parents[0].tree.diff_to_tree(commit.tree).deltas
    ]
    return any(map(is_test, paths)) and not all(map(is_test, paths))


def _rolled_back(commit: pygit2.Commit, defaults: Defaults) -> tuple[NewJob, Kit]:
    before, after = files_of(commit.parents[0]), files_of(commit)
    changed = between(before, after)
    tests = {path: file for path, file in changed.items() if file and is_test(path)}
    solution = {path: file for path, file in changed.items() if not is_test(path)}
    usual = conventions_of(after)
    command = defaults.command or usual.some_tests
    if not command:
        raise BadJob("its test command cannot be told from its files; give --command")
    command = command.replace("{tests}", shlex.join(filter(_RUNNABLE.fullmatch, tests)))
    message = _TRAILER.sub("", commit.message).strip()
    prompt = f"Make the fix that this describes. Hidden tests will check it.\n\n{message}"
    # A fix that was picked onto another branch adds and removes the same lines.
    lines = []
    for path, file in solution.items():
        old, new = before.get(path, File(b"")).data, file.data if file else b""
        lines += [path, *new_lines(old, new).values(), *new_lines(new, old).values()]
    job = NewJob(
        prompt, "", check=Command(command=command), likeness=splits.fingerprint(str(lines))
    )
    return job, Kit(before, tests, solution, dependencies(defaults.install or usual.install, after))
