"""Gate 5: the sealed set. Each candidate gets one use, and all uses share one alpha (P10).

Alpha is charged to the jobs themselves, so jobs that are added later are a fresh set.
"""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from lamarck.gates.bench import jobs_ever_run
from lamarck.gates.contest import RunPairs, contest, each_once, too_few
from lamarck.gates.evidence import Claim, Gate, GateResult, Standing
from lamarck.gates.settings import GateSettings
from lamarck.gates.tables import sealed_uses
from lamarck.jobs import catalogue
from lamarck.jobs.records import Job, Split
from lamarck_ledger import events
from lamarck_ledger.db import Database

_ROUNDING = 1e-12
# A lone finalist gets most of the alpha. Not all, or a short first run would use up the set.
_LIONS_SHARE = 0.8


@dataclass(frozen=True)
class Offer:
    """The jobs that the next use would be charged to, and its alpha."""

    jobs: list[Job]
    alpha: float


@dataclass(frozen=True)
class Use:
    id: int
    question: str
    alpha: float
    jobs: list[Job]
    result: GateResult | None


def offer(conn: Connection, settings: GateSettings, *, joined: bool = False) -> Offer:
    """Joined, the gate jobs that were never run are sealed too, and for good."""
    charges = _charges(conn)
    gate = catalogue.of_split(conn, Split.GATE)
    run = jobs_ever_run(conn)
    seen = {job.fingerprint for job in gate if job.id in run}
    jobs = catalogue.of_split(conn, Split.SEALED) + [
        job
        for job in gate
        if job.fingerprint in charges or (joined and job.fingerprint not in seen)
    ]
    shares = {
        job.fingerprint: _share(charges.get(job.fingerprint, []), settings, joined) for job in jobs
    }
    jobs = each_once(job for job in jobs if shares[job.fingerprint] > _ROUNDING)
    return Offer(jobs, min((shares[job.fingerprint] for job in jobs), default=settings.alpha))


def open_gate_jobs(conn: Connection) -> list[Job]:
    """The gate jobs, less those that have joined the sealed set."""
    charges = _charges(conn)
    return [job for job in catalogue.of_split(conn, Split.GATE) if job.fingerprint not in charges]


def has_two_splits(conn: Connection, settings: GateSettings) -> bool:
    """Whether so many gate jobs have joined the sealed set that the rest can give no verdict."""
    left = len(open_gate_jobs(conn))
    return left < min(settings.min_tasks, len(catalogue.of_split(conn, Split.GATE)))


def _charges(conn: Connection) -> dict[str, list[float]]:
    """By a job's fingerprint, the alpha of each use that it was part of."""
    charges: dict[str, list[float]] = {}
    for alpha, charged in conn.execute(select(sealed_uses.c.alpha, sealed_uses.c.jobs)):
        for fingerprint in charged:
            charges.setdefault(fingerprint, []).append(alpha)
    return charges


def _share(charges: list[float], settings: GateSettings, joined: bool) -> float:
    alpha, uses = settings.alpha - sum(charges), settings.sealed_uses - len(charges)
    if uses <= 0:
        return 0
    return alpha * max(1 / uses, _LIONS_SHARE if joined else 0)


def use_of(conn: Connection, candidate: str) -> Use | None:
    row = conn.execute(select(sealed_uses).filter_by(candidate=candidate)).first()
    if row is None:
        return None
    held_out = [*catalogue.of_split(conn, Split.SEALED), *catalogue.of_split(conn, Split.GATE)]
    chosen = set(row.jobs[: row.tasks])
    jobs = each_once(job for job in held_out if job.fingerprint in chosen)
    result = GateResult.model_validate(row.result) if row.result else None
    return Use(row.id, row.question, row.alpha, jobs, result)


@dataclass(frozen=True)
class SealedSet:
    db: Database
    settings: GateSettings
    joined: bool = False

    async def test(
        self, run_pairs: RunPairs, candidate: str, incumbent: str, claim: Claim
    ) -> GateResult:
        """The use is counted before any task runs. One that was interrupted carries on."""
        question = f"{claim} than {incumbent}"
        use = await self.db.write(self._take, candidate, question)
        if isinstance(use, GateResult):
            return use
        if use.question != question:
            summary = "This candidate has had its one use of the sealed set, on another question."
            return GateResult(gate=Gate.SEALED, standing=Standing.NO_VERDICT, summary=summary)
        if use.result:
            return use.result
        result = await contest(Gate.SEALED, run_pairs, use.jobs, claim, use.alpha, self.settings)
        await self.db.write(_close, use.id, result)
        return result

    def _take(self, conn: Connection, candidate: str, question: str) -> Use | GateResult:
        if earlier := use_of(conn, candidate):
            return earlier
        offered = offer(conn, self.settings, joined=self.joined)
        jobs = offered.jobs[: self.settings.max_tasks]
        if len(jobs) < self.settings.min_tasks:
            return too_few(Gate.SEALED, len(jobs), self.settings)
        number = _count(conn, candidate, question, offered, len(jobs))
        return Use(number, question, offered.alpha, jobs, None)


def _count(conn: Connection, candidate: str, question: str, offered: Offer, tasks: int) -> int:
    charged = [job.fingerprint for job in offered.jobs]
    row = {"candidate": candidate, "question": question, "alpha": offered.alpha, "jobs": charged}
    inserted = sealed_uses.insert().values(row | {"tasks": tasks}).returning(sealed_uses.c.id)
    number: int = conn.execute(inserted).scalar_one()
    facts = {"use": number, "alpha": str(offered.alpha), "tasks": tasks}
    events.record(conn, "sealed.used", actor="platform", facts=facts)
    return number


def _close(conn: Connection, use: int, result: GateResult) -> None:
    conn.execute(sealed_uses.update().filter_by(id=use).values(result=result.model_dump()))
