"""Sets a job up for a run, collects what was handed in, and checks it. It pays nothing."""

import asyncio
from dataclasses import dataclass, replace

from lamarck.jobs import changes
from lamarck.jobs.checkers.commands import Commands
from lamarck.jobs.checkers.functions import Functions
from lamarck.jobs.checkers.rubric import Judge
from lamarck.jobs.checkers.text import check_text
from lamarck.jobs.checks import Command, Function, Rubric
from lamarck.jobs.kits import Kits
from lamarck.jobs.records import MAX_ANSWER_CHARS, NO_ANSWER, Checked, Job, Submission
from lamarck.sandbox.spec import Launch, Outcome

_TOO_LARGE = (
    f"The changed files hold more than {changes.MAX_CHANGED_BYTES >> 20} MiB "
    f"or {changes.MAX_CHANGED_LINES:,} lines."
)


@dataclass(frozen=True)
class Examiner:
    kits: Kits
    functions: Functions
    commands: Commands
    judge: Judge

    async def equip(self, launch: Launch, job: Job) -> Launch:
        kit = await self.kits.get(job.kit)
        return replace(
            launch,
            job_files=kit.files,
            export_job=isinstance(job.check, Command),
            dependencies=kit.dependencies,
        )

    async def submission(self, job: Job, outcome: Outcome, answer: str | None) -> Submission | None:
        """`answer` is what the run posted. For a job with a test command, the diff counts."""
        if not isinstance(job.check, Command):
            return None if answer is None else Submission(answer)
        if outcome.job_files is None:
            return None
        files = (await self.kits.get(job.kit)).files
        changed = changes.between(files, outcome.job_files)
        if changes.too_large(changed):
            return Submission(_TOO_LARGE)
        if not changed:
            return None
        diff = await asyncio.to_thread(changes.as_diff, files, changed)
        return Submission(diff[:MAX_ANSWER_CHARS], changed)

    async def check(
        self, job: Job, submission: Submission | None, *, sealed: bool = False
    ) -> Checked:
        """Raises CheckerFailed when there is no verdict."""
        if submission is None:
            return NO_ANSWER
        match job.check:
            case Command() as check if submission.text and not submission.changes:
                why = _TOO_LARGE if submission.text == _TOO_LARGE else "No file in /job changed."
                return Checked(False, f"Wrong. {why}")
            case Command() as check:
                kit = await self.kits.get(job.kit)
                return await self.commands.check(check, kit, submission.changes)
            case Function() as function:
                needs = (await self.kits.get(job.kit)).dependencies
                return await self.functions.check(function, job.answer, submission.text, needs)
            case Rubric() as rubric:
                return await self.judge.check(rubric, job.prompt, submission, sealed=sealed)
            case text_check:
                return check_text(text_check, job.answer, submission.text)

    async def reference(self, job: Job) -> Submission | None:
        """The job's own solution, if it has one."""
        if not isinstance(job.check, Command):
            return Submission(job.answer) if job.answer else None
        solution = await self.commands.reference(job.check, await self.kits.get(job.kit))
        return None if solution is None else Submission("", solution)
