"""What a run came to."""

from collections.abc import Sequence

from pydantic import BaseModel, JsonValue
from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.records import Status
from lamarck.owner.progress import Totals
from lamarck.population import clades
from lamarck.population.clades import Tally
from lamarck.scheduler import funds, track
from lamarck.scheduler.halts import Cause
from lamarck_ledger.budget import caps_on
from lamarck_ledger.dollars import Nanos
from lamarck_ledger.money import statements

LEADERS = 5


class Stop(BaseModel):
    cause: Cause
    message: str


class Rate(BaseModel):
    passed: int
    tried: int


class Leader(Rate):
    name: str
    status: Status
    parent: str | None
    generation: int
    origin: str
    spent: Nanos
    """On those jobs."""


class RunReport(BaseModel):
    stop: Stop
    episodes: int
    seconds: float
    births: int
    deaths: int
    alive: int
    spent: Nanos
    """By the whole colony during this run, at real and notional prices."""
    budget_left: Nanos
    jobs: Rate
    first: Rate
    last: Rate
    leaders: list[Leader]
    """By their results on work jobs, which selection has seen. Only `proof` is on unseen ones."""
    proof: dict[str, JsonValue] | None


def finalists(conn: Connection) -> list[str]:
    return list(_leaders(conn))


def report_on_run(
    conn: Connection, stop: Stop, totals: Totals, seconds: float, proof: BaseModel | None
) -> RunReport:
    spent = statements.totals(conn)
    return RunReport(
        stop=stop,
        episodes=totals.episodes,
        seconds=round(seconds, 1),
        births=totals.births,
        deaths=totals.deaths,
        alive=records.count(conn, Status.ALIVE),
        spent=spent.spent + spent.spent_notional - totals.spent_before,
        budget_left=max(0, funds.unspent(caps_on(conn)[0])),
        jobs=Rate(passed=totals.passed, tried=totals.tried),
        first=_rate(totals.first),
        last=_rate(totals.recent),
        leaders=[_leader(conn, name, tally) for name, tally in _leaders(conn).items()],
        proof=proof.model_dump(mode="json") if proof else None,
    )


def _leaders(conn: Connection) -> dict[str, Tally]:
    """The dead too: a genome outlives its agent."""
    tallies = {node.name: node.tally for node in track.family_tree(conn) if node.tally.tried}
    return {name: tallies[name] for name in clades.proven(tallies)[:LEADERS]}


def _leader(conn: Connection, name: str, tally: Tally) -> Leader:
    agent = records.get(conn, name)
    return Leader(
        name=name,
        status=agent.status,
        parent=agent.parent,
        generation=agent.generation,
        origin=agent.origin,
        passed=tally.passed,
        tried=tally.tried,
        spent=tally.cost,
    )


def _rate(verdicts: Sequence[bool]) -> Rate:
    return Rate(passed=sum(verdicts), tried=len(verdicts))
