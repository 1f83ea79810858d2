"""Tests the tests. A check that nothing passes, or that anything does, measures nothing."""

import asyncio
import os
import re
from collections.abc import Sequence
from itertools import batched

from lamarck.jobs import catalogue
from lamarck.jobs.checkers.commands import LEFT_OUT, NOT_FOUND
from lamarck.jobs.examiner import Examiner
from lamarck.jobs.records import Checked, CheckerFailed, CheckInterrupted, Job, Submission
from lamarck_ledger.db import Database

UNTOUCHED = Submission("")
_NO_RUNNER = re.compile(
    r"^\S*python[\d.]*: No module named (pytest|nose2?|tox|nox)$"
    r"|\b(pytest|python[\d.]*|uvx?|npm|npx|go|cargo|mvn): (command )?not found$",
    re.MULTILINE,
)
_SAVED_TOGETHER = 50


async def audit(db: Database, examiner: Examiner, jobs: Sequence[Job]) -> dict[str, str]:
    """Quarantines or releases each job, and returns the reasons of those that are unsound."""
    at_once = asyncio.Semaphore(min(os.cpu_count() or 1, 4))

    async def in_turn(job: Job) -> str | None:
        async with at_once:
            return await fault_of(examiner, job)

    unsound: dict[str, str] = {}
    for batch in batched(jobs, _SAVED_TOGETHER):
        found = await asyncio.gather(*map(in_turn, batch))
        faults = {job.id: fault for job, fault in zip(batch, found, strict=True)}
        await db.write(catalogue.record_audits, faults)
        unsound |= {job: fault for job, fault in faults.items() if fault}
    return unsound


async def fault_of(examiner: Examiner, job: Job) -> str | None:
    try:
        reference = await examiner.reference(job)
        for again in (False, True):
            doubt = "The check does not repeat. The second time, " if again else ""
            if reference and not (checked := await examiner.check(job, reference)).passed:
                return _sentence(f"{doubt}the reference fails. {_why(checked)}")
            checked = await examiner.check(job, UNTOUCHED)
            if checked.passed:
                return _sentence(f"{doubt}an empty or untouched submission passes.")
            if not reference and cannot_run(checked):
                return f"The tests cannot be run. {_why(checked)}"
    except CheckInterrupted:
        raise
    except CheckerFailed as failure:
        return str(failure)
    return None


def cannot_run(checked: Checked) -> bool:
    return NOT_FOUND in checked.feedback or bool(_NO_RUNNER.search(checked.detail))


def _why(checked: Checked) -> str:
    said = checked.feedback.removeprefix("Wrong. ").partition("\n")[0]
    said += f" {LEFT_OUT}" * checked.feedback.endswith(LEFT_OUT)
    return f"{said}\n{checked.detail[-1000:]}".strip()


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
