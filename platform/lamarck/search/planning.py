"""What a budget buys: a pilot learns the cost of a task, and the rest is arithmetic."""

import asyncio
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from lamarck.gates import sealed
from lamarck.gates.bench import Bench, TaskRun
from lamarck.gates.contest import each_once
from lamarck.gates.evidence import Score
from lamarck.gates.funds import spendable
from lamarck.gates.power import smallest_provable_gain
from lamarck.gates.subjects import Subject
from lamarck.jobs import catalogue
from lamarck.jobs.records import Job, Split
from lamarck.search.wording import money
from lamarck.settings.model import Settings

# A finalist may well cost more than the founder that was piloted.
_HEADROOM = 2
_LARGEST_SHARE = 0.5
# The founder, the finalist, and a first retry.
_RUNS_PER_SEALED_TASK = 3


@dataclass(frozen=True)
class Plan:
    pilot: Score
    funds: int
    reserve: int
    joined: bool
    tasks: int  # How many the sealed test may run.
    alpha: float
    provable: float | None = None

    def lines(self) -> list[str]:
        pilot, left = self.pilot, self.funds - self.reserve
        each = pilot.cost // max(1, pilot.tasks)
        buys = f"buys about {left // each:,} task runs" if each else "is left for the search"
        proves = (
            f"{self.tasks} sealed tasks can prove a gain of about {self.provable * 100:.0f} "
            "points or more."
            if self.provable
            else f"{self.tasks} sealed tasks are too few to prove any gain. Add more jobs."
        )
        return [
            f"Pilot: passed {pilot.passed} of {pilot.tasks}, at {money(each)} a task.",
            f"{money(self.reserve)} is set aside for the final report, and {money(left)} {buys}.",
            proves
            + " There are few, so one finalist gets them all."
            * (self.joined and bool(self.provable)),
        ]


async def make_plan(bench: Bench, founder: Subject, settings: Settings) -> Plan:
    work = each_once(await bench.db.read(catalogue.of_split, Split.WORK))
    work = work[: settings.search.pilot_tasks]
    runs = await bench.run(founder, work)
    retries = settings.search.retries
    if retries > 1 and await _repeats_itself(bench, founder, work, runs):
        retries = 1
    plan = await bench.db.read(_divide, Score.of(runs), retries, settings)
    gain = await asyncio.to_thread(smallest_provable_gain, plan.tasks, plan.alpha, settings.gates)
    return replace(plan, provable=gain)


async def _repeats_itself(
    bench: Bench, founder: Subject, jobs: list[Job], runs: list[TaskRun]
) -> bool:
    """Whether it gives its wrong answers again, so that money kept for retries would lie idle."""
    failed = {run.job: run.digest for run in runs if not run.passed}
    again = await bench.run(founder, [job for job in jobs if job.id in failed], attempt=1)
    return bool(failed) and all(run.digest == failed[run.job] for run in again)


def _divide(conn: Connection, pilot: Score, retries: int, settings: Settings) -> Plan:
    gates, search = settings.gates, settings.search
    gate_tasks = len(each_once(sealed.open_gate_jobs(conn)))
    offer = sealed.offer(conn, gates)
    few = gate_tasks + len(offer.jobs) < search.few_tasks
    joined = few or min(gate_tasks, len(offer.jobs)) < gates.min_tasks
    if joined:
        offer = sealed.offer(conn, gates, joined=True)

    funds = max(0, spendable(conn).left)
    most = int(funds * _LARGEST_SHARE)
    runs = _RUNS_PER_SEALED_TASK + (0 if joined else 1 + search.finalists)
    per_task = runs * pilot.cost // max(1, pilot.tasks)
    affordable = max(gates.min_tasks, most // max(1, per_task))
    tasks = min(len(offer.jobs), gates.max_tasks, affordable)
    reserve = min(most, _HEADROOM * per_task * max(tasks, gates.min_tasks))
    # Further retries may spend as much as the search, so the two halve what is left.
    further = max(0, retries - 1) * tasks * pilot.cost // max(1, pilot.tasks)
    reserve += min(further, (funds - reserve) // 2)
    return Plan(pilot, funds, reserve, joined, tasks, offer.alpha)
