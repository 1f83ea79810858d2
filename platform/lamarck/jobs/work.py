"""The board's part in an episode: the job's files going in, and the submission coming out."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from lamarck.jobs import catalogue, claims, judging
from lamarck.jobs.checks import Command
from lamarck.jobs.examiner import Examiner
from lamarck.jobs.records import Checked, Job, Submission, Verdict
from lamarck.sandbox.spec import Launch, Outcome
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database


@dataclass(frozen=True)
class Work:
    db: Database
    examiner: Examiner
    redactor: Callable[[], Redactor]
    reread: Callable[[], Awaitable[None]]
    """Brings the board up to date with the backlogs."""
    _judging: dict[str, asyncio.Lock] = field(default_factory=dict)

    async def equip(self, launch: Launch) -> Launch:
        job = await self._job_of(launch.run)
        return await self.examiner.equip(launch, job) if job else launch

    async def collect(self, episode: str, outcome: Outcome, *, excused: bool) -> None:
        """Stores the diff, unless the episode was cut short before it said that it had finished."""
        job = await self._job_of(episode)
        if job is None or not isinstance(job.check, Command):
            return
        attempt = await self.db.read(claims.attempt_of, episode)
        submission = await self.examiner.submission(job, outcome, None)
        if excused and attempt is not None and attempt.answer is None:
            submission = None
        if submission:
            submission = replace(submission, text=self.redactor().redact(submission.text))
        await self.db.write(claims.hand_in, episode, submission)

    async def judge(self, episode: str, *, excused: bool) -> Verdict | None:
        # Twice would pay once all the same, but would run the tests, or ask the judge, twice.
        async with self._judging.setdefault(episode, asyncio.Lock()):
            try:
                return await judging.judge(self.db, episode, self._check, excused=excused)
            finally:
                self._judging.pop(episode, None)

    async def _check(self, job: Job, submission: Submission) -> Checked:
        checked = await self.examiner.check(job, submission)
        return replace(checked, feedback=self.redactor().redact(checked.feedback))

    async def _job_of(self, episode: str) -> Job | None:
        claim = await self.db.read(claims.claim_of, episode)
        return await self.db.read(catalogue.get, claim.job) if claim else None
