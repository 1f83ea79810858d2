"""Closes a turn whose attempt is over. Accepted work becomes a branch, and may be merged."""

import asyncio
from dataclasses import replace

import pygit2

from lamarck.jobs.backlog.branches import Branches, Refused
from lamarck.jobs.backlog.document import Backlog
from lamarck.jobs.backlog.tasks import check_for, kit_for
from lamarck.jobs.backlog.turns import Outcome, Turn
from lamarck.jobs.checkers.commands import Commands
from lamarck.jobs.claims import submission_of
from lamarck.jobs.fields import BadJob
from lamarck.jobs.records import CheckerFailed, CheckInterrupted
from lamarck.jobs.repositories import files_of
from lamarck.jobs.tables import AnyRow


async def settled(
    turn: Turn, attempt: AnyRow, backlog: Backlog, branches: Branches, commands: Commands
) -> Turn:
    if attempt.blocked:
        return replace(turn, outcome=Outcome.BLOCKED)
    if attempt.passed is None and attempt.answer is None:
        return replace(turn, outcome=Outcome.VOID)
    if attempt.passed is None:
        return replace(turn, outcome=Outcome.FAILED, note="Its work could not be checked.")
    if not attempt.passed:
        return replace(turn, outcome=Outcome.FAILED)
    try:
        commit, branch = await asyncio.to_thread(_branch, turn, attempt, branches)
    except Refused as refusal:
        return replace(turn, outcome=Outcome.FAILED, note=str(refusal))
    turn = replace(turn, outcome=Outcome.ACCEPTED, commit=commit, branch=branch)
    try:
        await _merge(turn, commit, backlog, branches, commands)
    except CheckInterrupted:
        raise
    except (Refused, CheckerFailed, BadJob, pygit2.GitError) as why:
        return replace(turn, note=f"Not merged. {why}")
    return replace(turn, merged=True, note=f"Merged into {backlog.header.default_branch}.")


def _branch(turn: Turn, attempt: AnyRow, branches: Branches) -> tuple[str, str]:
    changes = submission_of(attempt).changes
    if not changes:
        raise Refused("Its agent died before the work was delivered.")
    message = f"{turn.title}\n\nBacklog item {turn.item}, done in episode {attempt.episode}.\n"
    commit = branches.record(turn.base, changes, attempt.agent, message, attempt.closed_at)
    return commit, branches.publish(f"{turn.item} {turn.title}", commit)


async def _merge(
    turn: Turn, commit: str, backlog: Backlog, branches: Branches, commands: Commands
) -> None:
    header, item = backlog.header, backlog.items.get(turn.item)
    if branches.holds(header.default_branch, commit):
        return
    if not header.may_merge:
        raise Refused("The header does not allow it.")
    if item is None or backlog.version_of(item) != turn.version:
        raise Refused("The item or the header changed during the work.")
    head = branches.tip(header.default_branch)
    merge = await asyncio.to_thread(branches.joined, [head, commit])
    files = await asyncio.to_thread(files_of, branches.commit(merge))
    checked = await commands.check(check_for(header, item, ""), kit_for(header, files), {})
    if not checked.passed:
        raise Refused(f"The checks fail on a rerun, after merging with {header.default_branch}.")
    await asyncio.to_thread(branches.advance, header.default_branch, head, merge)
