"""The end of an attempt: check the answer, pay or release the escrow, and free the job."""

from collections.abc import Awaitable, Callable

from sqlalchemy import Connection, update

from lamarck.jobs import catalogue, guesses, verdicts
from lamarck.jobs.checkers.text import check_text
from lamarck.jobs.checks import Command, Function, Rubric
from lamarck.jobs.claims import attempt_of, open_claims, submission_of
from lamarck.jobs.records import (
    BACKLOG,
    NO_ANSWER,
    Checked,
    CheckerFailed,
    CheckInterrupted,
    Job,
    Status,
    Submission,
    Verdict,
)
from lamarck.jobs.tables import AnyRow, job_attempts, jobs
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database, now
from lamarck_ledger.money.accounts import ESCROW, TREASURY, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer

_ERASED = "This was erased at the agent's death."
_BLOCKED = Checked(False, "You marked it blocked, and the owner has been told.")

type Checker = Callable[[Job, Submission], Awaitable[Checked]]


async def without_a_sandbox(job: Job, submission: Submission) -> Checked:
    if isinstance(job.check, Command | Function | Rubric):
        raise CheckInterrupted("This check waits until the colony runs.")
    return check_text(job.check, job.answer, submission.text)


async def judge(
    db: Database, episode: str, check: Checker = without_a_sandbox, *, excused: bool = False
) -> Verdict | None:
    """Close an ended episode's claim. A repeat changes nothing and gives the same Verdict.

    `excused` says that the episode was cut short through no fault of its own. If it had not yet
    answered, there is no verdict and the agent may claim the job again. A check that is
    interrupted leaves the claim open, for a later call.
    """
    attempt = await db.read(attempt_of, episode)
    if attempt is None:
        return None
    if attempt.closed_at is None and attempt.blocked:
        await db.write(_close, attempt, _BLOCKED)
    elif attempt.closed_at is None and attempt.answer is None:
        await db.write(_close, attempt, None if excused else NO_ANSWER)
    elif attempt.closed_at is None:
        job = await db.read(catalogue.get, attempt.job)
        try:
            checked = await check(job, submission_of(attempt))
        except CheckInterrupted:
            return None
        except CheckerFailed as failure:
            await db.write(_close_unchecked, attempt, failure)
        else:
            await db.write(_close, attempt, checked)
    return await db.read(verdicts.verdict_of, episode)


def forget(conn: Connection, agent: str) -> None:
    """At an agent's death: give up its open claims unpaid, and erase the answers it wrote."""
    for claim in open_claims(conn):
        if claim.agent == agent and (attempt := attempt_of(conn, claim.episode)):
            _close(conn, attempt, None)
    own, column = update(job_attempts).filter_by(agent=agent), job_attempts.c
    # The feedback on a diff may quote what its code printed.
    conn.execute(own.where(column.changes.is_not(None)).values(changes=None, feedback=_ERASED))
    conn.execute(own.where(column.blocked.is_not(None)).values(blocked=_ERASED))
    conn.execute(own.values(answer=None))


def _close_unchecked(conn: Connection, attempt: AnyRow, failure: CheckerFailed) -> None:
    _close(conn, attempt, None)
    flags.raise_flag(conn, "checker_failed", str(failure), key=f"checker:{attempt.job}")


def _close(conn: Connection, attempt: AnyRow, checked: Checked | None) -> None:
    """With nothing checked, the attempt counts against neither the agent nor the job."""
    still_open = update(job_attempts).filter_by(episode=attempt.episode, closed_at=None)
    outcome = {"passed": checked.passed, "feedback": checked.feedback} if checked else {}
    if attempt.changes and not (checked and checked.passed):
        outcome["changes"] = "{}"  # The diff in `answer` is enough to learn from.
    if not conn.execute(still_open.values(closed_at=now(conn), **outcome)).rowcount:
        return

    passed = checked is not None and checked.passed
    if attempt.bounty:
        _empty_escrow(conn, attempt, passed)
    kind = "job.released" if checked is None else "job.passed" if passed else "job.failed"
    facts = {"job": attempt.job, "paid": attempt.bounty if passed else 0}
    events.record(
        conn, kind, actor="platform", agent=attempt.agent, run=attempt.episode, facts=facts
    )
    if attempt.holds_job:
        # Only a wrong answer narrows the guesses, so silence cannot retire a job for the others.
        wrong = checked is not None and not passed and attempt.answer is not None
        _free_job(conn, attempt.job, passed, wrong)


def _empty_escrow(conn: Connection, attempt: AnyRow, passed: bool) -> None:
    transfer(
        conn,
        # Keyed by the job, so the ledger too refuses to pay a bounty twice.
        key=f"bounty:{attempt.job}" if passed else f"release:{attempt.episode}",
        kind=Kind.BOUNTY if passed else Kind.RELEASE,
        source=ESCROW,
        target=wallet(attempt.agent) if passed else TREASURY,
        amount=attempt.bounty,
        agent=attempt.agent,
        lineage=attempt.lineage,
        memo=attempt.job,
    )


def _free_job(conn: Connection, job_id: str, passed: bool, wrong: bool) -> None:
    job = catalogue.get(conn, job_id)
    wrong_answers = job.wrong_answers + wrong
    # After each attempt the backlog is read again, and decides what comes next.
    unsolved = Status.WITHDRAWN if job.source.startswith(BACKLOG) else Status.OPEN
    status = Status.SOLVED if passed else unsolved
    if wrong and wrong_answers >= guesses.allowed(conn, job):
        status = Status.RETIRED
        events.record(conn, "job.retired", actor="platform", facts={"job": job_id})
    conn.execute(
        update(jobs).filter_by(id=job_id).values(status=status, wrong_answers=wrong_answers)
    )
