"""Scores subjects on jobs. Each result is stored, so nothing is paid for twice."""

import asyncio
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import batched
from weakref import WeakValueDictionary

from sqlalchemy import Connection, select

from lamarck.gates.stage import Interrupted, Stage
from lamarck.gates.subjects import Subject
from lamarck.gates.tables import task_runs
from lamarck.jobs.records import Job, Split
from lamarck.settings.live import LiveSettings, Revision
from lamarck_ledger.db import Database
from lamarck_ledger.sql import storable

_MAX_KEPT_CHARACTERS = 2000


@dataclass(frozen=True)
class TaskRun:
    job: str
    passed: bool
    cost: int
    digest: str  # Equal for equal submissions.
    answer: str = ""  # This and the feedback are kept only for a work job.
    feedback: str = ""


@dataclass(frozen=True)
class Bench:
    db: Database
    settings: LiveSettings
    stage: Stage
    _in_progress: WeakValueDictionary[tuple[str, str, int], asyncio.Lock] = field(
        default_factory=WeakValueDictionary
    )

    async def run(self, subject: Subject, jobs: Iterable[Job], attempt: int = 0) -> list[TaskRun]:
        """One result for each job, in order. Another `attempt` runs the same job afresh."""
        return await self._many([(subject, job) for job in jobs], attempt)

    async def pairs(
        self, first: Subject, second: Subject, jobs: Sequence[Job], attempt: int = 0
    ) -> list[tuple[TaskRun, TaskRun]]:
        """Both at once, so that a provider's bad minute falls on both."""
        runs = await self._many([(each, job) for job in jobs for each in (first, second)], attempt)
        return list(zip(runs[::2], runs[1::2], strict=True))

    async def _many(self, wanted: list[tuple[Subject, Job]], attempt: int) -> list[TaskRun]:
        parallel = (await self.settings.current()).settings.gates.parallel
        results = []
        for batch in batched(wanted, parallel):
            runs = [self._run(subject, job, attempt) for subject, job in batch]
            # When one fails the others are let finish: they are paid for.
            for result in await asyncio.gather(*runs, return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
                results.append(result)
        return results

    async def _run(self, subject: Subject, job: Job, attempt: int) -> TaskRun:
        revision = await self.settings.current()
        key = (_conditions(subject, revision), job.id, attempt)
        async with self._in_progress.setdefault(key, asyncio.Lock()):
            if stored := await self.db.read(_find, *key):
                return stored
            result = await self._measure(subject, job, revision)
            await self.db.write(_store, key[0], attempt, result)
            return result

    async def _measure(self, subject: Subject, job: Job, revision: Revision) -> TaskRun:
        done = await self.stage.perform(subject, job, revision)
        # Even if it passed: to keep a pass and repeat a failure would be a second chance.
        if done.hindrance:
            raise Interrupted(f"{done.hindrance} What was measured so far is kept.")
        sealed = job.split is not Split.WORK
        checked = await self.stage.examiner.check(job, done.submission, sealed=sealed)
        digest = hashlib.sha256(repr(done.submission).encode()).hexdigest()[:32]
        if sealed:
            return TaskRun(job.id, checked.passed, done.cost, digest)
        answer, feedback = (
            storable(self.stage.redactor().redact(text), _MAX_KEPT_CHARACTERS)
            for text in (done.submission.text if done.submission else "", checked.feedback)
        )
        return TaskRun(job.id, checked.passed, done.cost, digest, answer, feedback)


def jobs_ever_run(conn: Connection) -> set[str]:
    return set(conn.scalars(select(task_runs.c.job).distinct()))


def _conditions(subject: Subject, revision: Revision) -> str:
    settings = revision.settings
    parts = (
        subject.identity,
        settings.models[subject.alias(settings)].model_dump_json(),
        revision.constitution,
        settings.budget.per_episode,
        settings.sandbox.wall_clock_seconds,
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _find(conn: Connection, conditions: str, job: str, attempt: int) -> TaskRun | None:
    query = select(*(task_runs.c[each.name] for each in fields(TaskRun)))
    row = conn.execute(query.filter_by(conditions=conditions, job=job, attempt=attempt)).first()
    return TaskRun(*row) if row else None


def _store(conn: Connection, conditions: str, attempt: int, result: TaskRun) -> None:
    conn.execute(
        task_runs.insert().values(conditions=conditions, attempt=attempt, **asdict(result))
    )
