"""Previewing and holding culls, and overruling Anubis."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.records import Status
from lamarck.population import clock
from lamarck.population.culls import cases, holding
from lamarck.population.culls.cases import Case, Ruling, State
from lamarck.population.culls.culler import Culler
from lamarck.population.culls.selection import Judgement, Selection
from lamarck.settings.live import LiveSettings, Revision
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos

SAFE = "safe"


@dataclass(slots=True)
class Standing:
    """Earnings, spending and rent are the recent ones, which fitness is made of."""

    name: str
    rank: int
    balance: Nanos
    earned: Nanos
    spent: Nanos
    rent: Nanos
    fitness: Nanos
    age: float
    fate: str
    """`safe`, or the state of its case."""
    reason: str


class CullView(BaseModel):
    dry_run: bool
    round: float
    next_cull: float | None
    """In how many rounds. None when culls are only held by hand."""
    paused: bool
    """No paid work exists, so colony time stands still."""
    line: Nanos | None
    agents: list[Standing]


class CaseView(BaseModel):
    id: int
    agent: str
    state: State
    reason: str
    ruling: Ruling | None
    plea: str | None
    opinion: str | None
    due: float
    rounds_left: float | None
    """Until the sentence is carried out or the reprieve ends. None for a closed case."""


@dataclass(frozen=True)
class CullActions:
    db: Database
    settings: LiveSettings
    culler: Culler

    async def preview(self, *, grace: bool = True) -> CullView:
        revision = await self.settings.last_valid()
        await self.db.write(clock.catch_up, revision)
        return await self.db.read(preview_of, revision, grace=grace)

    async def cull(self, *, grace: bool = True) -> CullView:
        chosen = await self.culler.cull(grace=grace)
        return await self.db.read(_outcome, chosen, await self.settings.last_valid())

    async def appeals(self, limit: int = 100) -> list[CaseView]:
        """Every open case, and the latest closed ones. Newest first."""

        def read(conn: Connection) -> list[CaseView]:
            found = {
                case.id: case for case in [*cases.open_cases(conn), *cases.recent(conn, limit)]
            }
            return [_case_view(conn, found[number]) for number in sorted(found, reverse=True)]

        return await self.db.read(read)

    async def decide(self, case_id: int, spare: bool) -> CaseView:
        return await self.db.read(_case_view, await self.culler.overrule(case_id, spare=spare))


def preview_of(conn: Connection, revision: Revision, *, grace: bool = True) -> CullView:
    chosen = holding.preview(conn, revision, grace=grace)
    fates = {each.figures.name: State.CONDEMNED for each in chosen.condemned} | _open_states(conn)
    return _view(conn, chosen, fates, revision, dry_run=True)


def _outcome(conn: Connection, chosen: Selection, revision: Revision) -> CullView:
    fates = {each.figures.name: State.REPRIEVED for each in chosen.condemned} | _open_states(conn)
    fates |= {agent.name: State.DEAD for agent in records.listing(conn, Status.DEAD)}
    return _view(conn, chosen, fates, revision, dry_run=False)


def _open_states(conn: Connection) -> dict[str, State]:
    return {case.agent: case.state for case in cases.open_cases(conn)}


def _view(
    conn: Connection,
    chosen: Selection,
    fates: Mapping[str, State],
    revision: Revision,
    *,
    dry_run: bool,
) -> CullView:
    return CullView(
        dry_run=dry_run,
        round=clock.rounds(conn),
        next_cull=holding.rounds_to_next(conn, revision),
        paused=not clock.has_paid_work(conn, revision),
        line=chosen.line,
        agents=[_standing(each, fates.get(each.figures.name, SAFE)) for each in chosen.judgements],
    )


def _standing(judgement: Judgement, fate: str) -> Standing:
    figures = judgement.figures
    return Standing(
        name=figures.name,
        rank=judgement.rank,
        balance=figures.balance,
        earned=figures.earned,
        spent=figures.spent,
        rent=figures.rent,
        fitness=figures.fitness,
        age=figures.age,
        fate=fate,
        reason=judgement.reason,
    )


def _case_view(conn: Connection, case: Case) -> CaseView:
    left = max(0, case.due - clock.rounds(conn)) if cases.is_running(conn, case) else None
    plea = cases.plea_of(conn, case.agent) if case.state is State.CONDEMNED else case.plea
    return CaseView(**asdict(case) | {"plea": plea}, rounds_left=left)
