"""Runs work jobs on the cheapest model first, and on a dearer one only after a rejection."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from lamarck.agents import records
from lamarck.gates.stage import Interrupted, Stage
from lamarck.gates.subjects import Subject
from lamarck.genomes.store import Genomes
from lamarck.jobs import catalogue
from lamarck.jobs.records import CheckerFailed, CheckInterrupted, Job, Split, Submission
from lamarck.settings.live import LiveSettings, Revision
from lamarck_gateway.models.pricing import rates_for
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos, to_text
from lamarck_ledger.errors import Conflict, LamarckError, NotFound


class Tier(BaseModel):
    model: str
    jobs: int = 0
    """That reached this tier."""
    runs: int = 0
    solved: int = 0
    cost: Nanos = 0
    cost_per_solved: Nanos | None = None


class Escalated(BaseModel):
    job: str
    solved_by: str | None = None
    answer: str | None = None
    """That the checker accepted: text, or a diff."""
    soft: bool = False
    runs: int = 0
    cost: Nanos = 0
    error: str | None = None
    """Why there is no verdict. Such a job is not passed up."""


class EscalationReport(BaseModel):
    tiers: list[Tier]
    jobs: list[Escalated]
    solved: int
    cost: Nanos
    cost_per_solved: Nanos | None
    stopped: str | None
    """Why it ended before the last job."""


@dataclass(frozen=True)
class Escalation:
    db: Database
    settings: LiveSettings
    genomes: Genomes
    stage: Stage

    async def run(
        self, agent: str, models: Sequence[str], ids: Sequence[str], tries: int, limit: int | None
    ) -> EscalationReport:
        """The treasury pays. No bounty is paid, and neither the agent nor the board changes."""
        revision = await self.settings.current()
        tiers = [Tier(model=alias) for alias in cheapest_first(revision, models)]
        await self.db.read(records.get, agent)
        genome = (await self.genomes.head(agent)).files
        subjects = [Subject.of(agent, genome, tier.model) for tier in tiers]
        jobs = (await self._jobs(ids))[:limit]
        if not (verdict := await self.stage.self_test(subjects[0], revision)).stands:
            raise Conflict(f"{agent}'s harness does not stand: {verdict.cause}.")

        results: list[Escalated] = []
        stops: list[str] = []
        at_once = asyncio.Semaphore(revision.settings.gates.parallel)

        async def climb(job: Job) -> None:
            async with at_once:
                if stops:
                    return
                results.append(result := Escalated(job=job.id, soft=job.soft))
                try:
                    for subject, tier in zip(subjects, tiers, strict=True):
                        if await self._try(subject, job, tier, result, tries):
                            return
                except (Conflict, CheckerFailed) as error:
                    result.error = str(error)
                    if isinstance(error, Conflict | CheckInterrupted):
                        stops.append(str(error))

        await asyncio.gather(*map(climb, jobs))
        return await self._report(agent, tiers, results, next(iter(stops), None))

    async def _try(
        self, subject: Subject, job: Job, tier: Tier, result: Escalated, tries: int
    ) -> bool:
        """Every run starts clean: it is told nothing of those before it."""
        tier.jobs += 1
        seen: list[Submission | None] = []
        for _ in range(tries):
            done = await self.stage.perform(subject, job, await self.settings.current())
            for tally in (tier, result):
                tally.runs += 1
                tally.cost += done.cost
            repeated = done.submission in seen
            fresh = None if repeated else done.submission
            if fresh and (await self.stage.examiner.check(job, fresh)).passed:
                tier.solved += 1
                result.solved_by = tier.model
                result.answer = self.stage.redactor().redact(fresh.text)
                return True
            if done.hindrance:
                raise Interrupted(done.hindrance)
            if repeated:
                break
            seen.append(done.submission)
        return False

    async def _jobs(self, ids: Sequence[str]) -> list[Job]:
        work = {job.id: job for job in await self.db.read(catalogue.of_split, Split.WORK)}
        if missing := [each for each in ids if each not in work]:
            raise NotFound(f"{missing[0]!r:.80} is not a work job that has passed its audit.")
        if not work:
            raise NotFound("There are no work jobs. `lamarck jobs add FILE` adds some.")
        return [work[each] for each in dict.fromkeys(ids or work)]

    async def _report(
        self, agent: str, tiers: list[Tier], results: list[Escalated], stopped: str | None
    ) -> EscalationReport:
        for tier in tiers:
            tier.cost_per_solved = tier.cost // tier.solved if tier.solved else None
        solved, cost = sum(tier.solved for tier in tiers), sum(tier.cost for tier in tiers)
        facts = {"jobs": len(results), "solved": solved, "cost": to_text(cost)}
        await self.db.write(
            events.record, "jobs.escalated", actor="owner", agent=agent, facts=facts
        )
        return EscalationReport(
            tiers=tiers,
            jobs=results,
            solved=solved,
            cost=cost,
            cost_per_solved=cost // solved if solved else None,
            stopped=stopped,
        )


def cheapest_first(revision: Revision, aliases: Sequence[str]) -> list[str]:
    settings = revision.settings
    if unknown := [alias for alias in aliases if alias not in settings.models]:
        known = ", ".join(settings.models)
        raise LamarckError(f"There is no model {unknown[0]!r:.80}. The colony has: {known}.")

    def price(alias: str) -> tuple[bool, int]:
        model = settings.models[alias]
        rates = rates_for(model)
        return not model.local, rates.input + rates.output

    usual = [alias for alias in settings.models if alias != settings.jobs.judge]
    return sorted(dict.fromkeys(aliases or usual), key=price)
