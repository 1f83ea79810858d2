"""One turn of a backlog: read it again, close the last attempt, and offer the lowest ready item."""

import asyncio
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import pygit2

from lamarck.jobs.audit import cannot_run
from lamarck.jobs.backlog import delivery, turns
from lamarck.jobs.backlog.branches import Branches, Refused
from lamarck.jobs.backlog.document import Backlog, read_backlog
from lamarck.jobs.backlog.standing import Standing, State, standings
from lamarck.jobs.backlog.tasks import check_for, kit_for, prompt_for
from lamarck.jobs.backlog.turns import Followed, Outcome, Turn
from lamarck.jobs.checks import Command
from lamarck.jobs.examiner import Examiner
from lamarck.jobs.fields import BadJob
from lamarck.jobs.folders import with_kit
from lamarck.jobs.kits import Kit
from lamarck.jobs.records import BACKLOG, CheckerFailed, CheckInterrupted, NewJob, Split
from lamarck.jobs.repositories import files_of, name_of
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

TROUBLE = (LamarckError, pygit2.GitError, OSError, KeyError, ValueError)


@dataclass(frozen=True)
class Reading:
    """A backlog and its repository, as they are now."""

    path: str
    backlog: Backlog
    branches: Branches

    @classmethod
    def of(cls, path: str) -> "Reading":
        reading = cls(path, read_backlog(Path(path)), Branches(Path(path).parent))
        reading.head()
        return reading

    def head(self) -> str:
        return self.branches.tip(self.backlog.header.default_branch)

    def is_merged(self, turn: Turn) -> bool:
        return self.branches.holds(self.backlog.header.default_branch, str(turn.commit))

    def standings(self, history: list[Turn]) -> dict[int, Standing]:
        def survives(turn: Turn) -> bool:
            return self.is_merged(turn) or self.branches.exists(str(turn.branch))

        return standings(self.backlog, history, self.head(), survives)

    def base_for(self, ready: Standing, others: dict[int, Standing]) -> str:
        """The default branch, with the unmerged work that the item depends on stacked upon it."""
        under = (others[number].last for number in ready.item.depends_on)
        unmerged = [turn for turn in under if turn and not self.is_merged(turn)]
        return self.branches.joined(
            [self.head(), *(self.branches.tip(str(t.branch)) for t in unmerged)]
        )


@dataclass(frozen=True)
class Backlogs:
    db: Database
    examiner: Examiner
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def reread(self) -> None:
        """A backlog that cannot be read offers nothing, and raises a flag."""
        async with self.lock:
            for followed in await self.db.read(turns.followed):
                problem = None
                try:
                    await self._turn(followed)
                except CheckInterrupted:
                    return
                except TROUBLE as error:
                    problem = str(error)
                    await self.db.write(turns.withdraw, followed.path)
                if problem != followed.problem:
                    await self.db.write(turns.note_problem, followed.path, problem)

    async def _turn(self, followed: Followed) -> None:
        db, path = self.db, followed.path
        reading = await asyncio.to_thread(Reading.of, path)
        offered = next(
            (t for t in await db.read(turns.history, path) if t.outcome is Outcome.OPEN), None
        )
        if offered and (attempt := await db.read(turns.attempt_at, str(offered.job))):
            if attempt.closed_at is None:
                return
            parts = (reading.backlog, reading.branches, self.examiner.commands)
            await db.write(
                turns.end, await delivery.settled(replace(offered, note=""), attempt, *parts)
            )
            offered = None

        found = await asyncio.to_thread(reading.standings, await db.read(turns.history, path))
        for ready in (each for each in found.values() if each.state is State.READY):
            item, head = ready.item, reading.head()
            turn = Turn(path, item.number, item.title, reading.backlog.version_of(item), head)
            try:
                turn = replace(turn, base=await asyncio.to_thread(reading.base_for, ready, found))
                if offered and (offered.version, offered.base) == (turn.version, turn.base):
                    return
                if not await db.write(turns.withdraw, path):
                    return
                offered = None
                job = await self._job_for(reading, ready, turn)
            except CheckInterrupted:
                raise
            except (Refused, BadJob, CheckerFailed) as why:
                note = f"It cannot be a job: {why}." if isinstance(why, BadJob) else str(why)
                await db.write(
                    turns.begin, replace(turn, base=head, outcome=Outcome.UNFIT, note=note)
                )
            else:
                job = replace(job, bounty=followed.bounty)
                await db.write(turns.begin, replace(turn, job=job.id), job)
                return
        if offered:
            await db.write(turns.withdraw, path)

    async def _job_for(self, reading: Reading, ready: Standing, turn: Turn) -> NewJob:
        header, item, git = reading.backlog.header, ready.item, reading.branches.git
        files = await asyncio.to_thread(files_of, reading.branches.commit(turn.base))
        own_path = os.path.relpath(reading.path, git.workdir)
        check, kit = check_for(header, item, own_path), kit_for(header, files)
        if not ready.last or ready.last.base != turn.base:
            await self._audit(check, kit)
        job = NewJob(
            prompt_for(header, item, check, ready.last.note if ready.last else ""),
            "",
            f"{name_of(git)}-{item.number}.{await self.db.read(turns.next_number)}",
            Split.WORK,
            check=check,
            source=BACKLOG + reading.path,
            likeness=f"{BACKLOG}{turn.version}",
        )
        return await asyncio.to_thread(with_kit, job, kit, self.examiner.kits)

    async def _audit(self, check: Command, kit: Kit) -> None:
        commands = self.examiner.commands
        suite = await commands.check(check.model_copy(update={"acceptance": ()}), kit, {})
        if cannot_run(suite):
            raise Refused(f"The test command cannot be run. {suite.detail[-500:]}")
        for _ in range(2):
            if suite.passed and (await commands.check(check, kit, {})).passed:
                raise Refused("Its checks pass before any work is done, so they show nothing.")
