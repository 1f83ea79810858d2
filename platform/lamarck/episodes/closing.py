"""Closes an episode: checks its work, totals its cost, and decides whose fault a failure was."""

import asyncio
from dataclasses import replace

from lamarck.episodes import log
from lamarck.episodes.log import Episode, Result
from lamarck.jobs import board
from lamarck.jobs.work import Work
from lamarck.sandbox.spec import Ending, Outcome
from lamarck_gateway.models import transcripts
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database
from lamarck_ledger.money import holds

_SETTLING_SECONDS = 5


def result_of(outcome: Outcome) -> Result:
    if outcome.ending in (Ending.KILLED, Ending.LOST):
        return Result.STOPPED
    if outcome.ending is Ending.TIMEOUT:
        return Result.TIMEOUT
    return Result.OK if outcome.exit_code == 0 else Result.CRASHED


def redacted(outcome: Outcome, redactor: Redactor) -> Outcome:
    return replace(
        outcome,
        output=redactor.redact(outcome.output),
        errors=redactor.redact(outcome.errors),
        detail=redactor.redact(outcome.detail),
        dropped=tuple(map(redactor.redact, outcome.dropped)),
    )


async def assess(db: Database, episode: str, outcome: Outcome, work: Work | None = None) -> Episode:
    """The episode as it will be recorded. Its job is checked, and its bounty paid.

    Without `work`, a check that needs a sandbox or a model is left for `catch_up`.
    """
    await until_settled(db, episode)
    calls = await db.read(transcripts.outcome, episode)
    status = result_of(outcome)
    excused = status is Result.STOPPED or bool(calls.refused_for_budget or calls.provider_failed)
    if work:
        await work.collect(episode, outcome, excused=excused)
        verdict = await work.judge(episode, excused=excused)
    else:
        verdict = await board.judge(db, episode, excused=excused)
    return replace(
        await db.read(log.get, episode),
        status=status,
        excused=excused,
        passed=verdict.passed if verdict else None,
        earned=verdict.paid if verdict else 0,
        cost=await db.read(holds.spent_in_run, episode),
        detail=(status is not Result.STOPPED and calls.last_failure) or outcome.detail,
        output=outcome.output,
        errors=outcome.errors,
    )


async def catch_up(db: Database, work: Work) -> None:
    """Checks what was handed in before a stop or a crash, and reads the backlogs again."""
    for claim in await db.read(board.open_claims):
        ended = (await db.read(log.get, claim.episode)).ended_at is not None
        if ended and (verdict := await work.judge(claim.episode, excused=True)):
            await db.write(log.note, claim.episode, passed=verdict.passed, earned=verdict.paid)
    await work.reread()


async def close_interrupted(db: Database, episode: str, why: str) -> Episode:
    return await db.write(log.end, await assess(db, episode, Outcome(Ending.LOST, detail=why)))


async def until_settled(db: Database, episode: str) -> None:
    """Calls that were in flight when the run ended are cut and charged a moment later."""
    deadline = asyncio.get_running_loop().time() + _SETTLING_SECONDS
    while asyncio.get_running_loop().time() < deadline:
        if all(hold.spender.run != episode for hold in await db.read(holds.open_holds)):
            return
        await db.changed(0.05)
