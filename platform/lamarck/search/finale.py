"""The end of a search: finalists go to the gates, and the best is measured beside the founder."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from lamarck.gates import sealed
from lamarck.gates.contest import each_once
from lamarck.gates.evidence import Claim, Comparison, Gate, Trial
from lamarck.gates.gauntlet import Gauntlet, Proposal, Say
from lamarck.gates.subjects import Subject
from lamarck.genomes.repository import diff
from lamarck.jobs import catalogue
from lamarck.jobs.records import Job, Split
from lamarck.search import report, reserve
from lamarck.search.baseline import with_retries
from lamarck.search.planning import Plan
from lamarck.search.report import Report
from lamarck.settings.live import Revision
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.money.accounts import NOTIONAL, PROVIDER, standing

_MAX_DIFF_CHARACTERS = 200_000


@dataclass(frozen=True)
class Finale:
    gauntlet: Gauntlet
    revision: Revision
    plan: Plan
    founder: Subject
    target: str
    say: Say

    async def conclude(
        self, ranked: Sequence[Subject], notes: Sequence[str] = ()
    ) -> tuple[Report, Subject]:
        """`ranked` is best first. Whatever goes wrong, the owner gets a report and the best."""
        db, founder = self.gauntlet.db, self.founder
        await db.write(reserve.release)
        distinct = {each.identity: each for each in reversed(ranked)}
        distinct.pop(founder.identity, None)
        finalists = [each for each in ranked if distinct.get(each.identity) is each]
        best = finalists[0] if finalists else founder
        found = Report(founder=founder.name, best=best.name, search_cost=await db.read(_spent))
        found.notes += notes
        try:
            if finalists:
                best = await self._gate(finalists[: self.revision.settings.search.finalists], found)
                await self._measure(best, found)
        except LamarckError as error:
            found.notes.append(f"The report is not complete. {error}")
        if found.trial and not founder.prompt:
            number = found.trial.id
            found.notes.append(
                f"`lamarck trials {number}` has the evidence, and "
                f"`lamarck export trial:{number} DIR` takes it home."
            )
        change = await asyncio.to_thread(diff, founder.files, best.files)
        found.diff = change[:_MAX_DIFF_CHARACTERS]
        found.report_cost = await db.read(_spent) - found.search_cost
        await db.write(report.store, found)
        return found, best

    def _proposal(self, candidate: Subject) -> Proposal:
        claim = Claim(self.revision.settings.search.goal)
        most = max(self.plan.tasks, self.revision.settings.gates.min_tasks)
        return Proposal(candidate, self.founder, self.target, claim, self.plan.joined, most)

    async def _gate(self, finalists: Sequence[Subject], found: Report) -> Subject:
        tried: list[tuple[Trial, Subject]] = []
        for finalist in finalists:
            trial = await self.gauntlet.run(self._proposal(finalist), self.say)
            tried.append((trial, finalist))
            sealed_test = trial.result(Gate.SEALED)
            if sealed_test and (self.plan.joined or sealed_test.lets_through):
                break
        found.trial, best = max(tried, key=lambda each: len(each[0].gates))
        found.best = best.name
        found.others = [trial for trial, _ in tried if trial is not found.trial]
        return best

    async def _measure(self, best: Subject, found: Report) -> None:
        if found.trial is None or not _runs_at_all(found.trial):
            return
        bench = self.gauntlet.bench
        split, jobs = await self._yardstick(best)
        if not jobs:
            return
        self.say(f"Measuring {self.founder.name} and {best.name} on {len(jobs)} {split} tasks.")
        found.comparison = Comparison.of(await bench.pairs(best, self.founder, jobs))
        found.measured_on = split
        if split is not Split.SEALED:
            found.notes.append(f"No sealed tasks could be used, and {split} tasks may flatter it.")
        if any(job.soft for job in jobs):
            found.notes.append("A model judged some answers, so this is soft evidence.")
        allowance = found.search_cost + found.comparison.candidate.cost
        most = self.revision.settings.search.retries
        found.retries, why = await with_retries(bench, self.founder, jobs, allowance, most)
        found.notes.append(f"The founder's retries ended when {why}.")

    async def _yardstick(self, best: Subject) -> tuple[Split, list[Job]]:
        """Even a look at the sealed set for the owner's eyes alone is a counted use."""
        db, proposal = self.gauntlet.db, self._proposal(best)
        result = await self.gauntlet.sealed_test(proposal, self.revision)
        use = await db.read(sealed.use_of, best.identity)
        if use and result.comparison:
            return Split.SEALED, use.jobs
        gate = await db.read(sealed.open_gate_jobs)
        # Gate jobs that were never run can still be sealed later, once there are enough.
        if gate and not self.plan.joined:
            return Split.GATE, each_once(gate)[: proposal.max_tasks]
        work = await db.read(catalogue.of_split, Split.WORK)
        return Split.WORK, each_once(work)[: proposal.max_tasks]


def _runs_at_all(trial: Trial) -> bool:
    no_worse = trial.result(Gate.NO_WORSE)
    return no_worse is not None and (no_worse.lets_through or no_worse.comparison is not None)


def _spent(conn: Connection) -> int:
    """Earlier reports are left out, or each would raise the next one's allowance for retries."""
    spent = standing(conn, PROVIDER).balance + standing(conn, NOTIONAL).balance
    return spent - report.cost_of_all(conn)
