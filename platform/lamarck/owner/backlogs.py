"""Following a repository's BACKLOG.md, and its report."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from lamarck.jobs import catalogue
from lamarck.jobs.backlog import turns
from lamarck.jobs.backlog.following import TROUBLE, Backlogs, Reading
from lamarck.jobs.backlog.standing import State
from lamarck.jobs.backlog.survey import survey
from lamarck.jobs.backlog.turns import Followed, Outcome, Turn
from lamarck.jobs.folders import Defaults
from lamarck.jobs.records import Status
from lamarck.owner.jobs import ImportReport, Quarantined, folder_at
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError


class ItemReport(BaseModel):
    number: int
    title: str
    state: str
    """A State, or `offered`, `working` or `merged`."""
    why: str
    branch: str | None
    job: str | None


class BacklogReport(BaseModel):
    path: str
    problem: str | None
    items: list[ItemReport]


class Survey(BaseModel):
    draft: str
    finding: str


@dataclass(frozen=True)
class BacklogActions:
    db: Database
    backlogs: Backlogs

    async def follow(self, file: Path, bounty: int | None = None) -> ImportReport:
        path = str(folder_at(file.parent) / file.name)
        count = len((await asyncio.to_thread(Reading.of, path)).backlog.items)
        if not count:
            raise LamarckError(f"{path} has no item yet. One begins with a heading: ## 1. Title")
        async with self.backlogs.lock:
            new = await self.db.write(turns.follow, path, bounty)
        await self.backlogs.reread()
        report = next(each for each in await self.reports() if each.path == path)
        unfit = [item for item in report.items if item.state == State.UNFIT]
        return ImportReport(
            added=count if new else 0,
            repeated=0 if new else count,
            rejected=0,
            rejections=[],
            quarantined=[Quarantined(id=f"item {item.number}", reason=item.why) for item in unfit],
        )

    async def forget(self, file: Path) -> None:
        async with self.backlogs.lock:
            await self.db.write(turns.forget, str(file.parent.resolve() / file.name))

    async def survey(self, path: Path, given: Defaults) -> Survey:
        draft, finding = await survey(folder_at(path), self.backlogs.examiner.commands, given)
        return Survey(draft=draft, finding=finding)

    async def reports(self) -> list[BacklogReport]:
        """Only reads: no test is run, and nothing is merged."""
        return [await self._report(each) for each in await self.db.read(turns.followed)]

    async def _report(self, followed: Followed) -> BacklogReport:
        history = await self.db.read(turns.history, followed.path)
        current = next((turn for turn in history if turn.outcome is Outcome.OPEN), None)
        job = await self.db.read(catalogue.get, str(current.job)) if current else None
        taken = job is not None and job.status is not Status.OPEN
        try:
            items = await asyncio.to_thread(_items, followed.path, history, current, taken)
        except TROUBLE as error:
            return BacklogReport(path=followed.path, problem=str(error), items=[])
        return BacklogReport(path=followed.path, problem=followed.problem, items=items)


def _items(path: str, history: list[Turn], current: Turn | None, taken: bool) -> list[ItemReport]:
    reading, items = Reading.of(path), []
    for number, each in reading.standings(history).items():
        state, why, job = str(each.state), each.why, None
        if current and current.item == number and (taken or each.state is State.READY):
            state, job = "working" if taken else "offered", current.job
        elif each.state is State.ACCEPTED and each.last and reading.is_merged(each.last):
            state, why = "merged", ""
        branch = each.last.branch if each.last else None
        title = each.item.title
        items.append(
            ItemReport(number=number, title=title, state=state, why=why, branch=branch, job=job)
        )
    return items
