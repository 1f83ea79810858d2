"""Holding a cull: when one is due, whom it condemns, and whether a sentence still stands."""

from sqlalchemy import Connection, select

from lamarck.agents import records
from lamarck.agents.records import Status
from lamarck.population import clock
from lamarck.population.culls import cases, fitness, selection
from lamarck.population.culls.cases import Case
from lamarck.population.culls.selection import Ground, Selection
from lamarck.population.culls.tables import culls
from lamarck.settings.live import Revision
from lamarck_ledger import events
from lamarck_ledger.events import Actor
from lamarck_ledger.money.accounts import standing, wallet

_TEARDOWN = "teardown"
_LAST = select(culls.c.round, culls.c.held_by).order_by(culls.c.id.desc()).limit(1)


def preview(conn: Connection, revision: Revision, *, grace: bool = True) -> Selection:
    sentenced = {case.agent for case in cases.open_cases(conn)}
    return selection.select(
        fitness.field(conn, revision),
        revision.settings.population,
        revision.economy.least_balance,
        sentenced,
        grace=grace,
    )


def rounds_to_next(conn: Connection, revision: Revision) -> float | None:
    """None when culls are only held by hand."""
    rules, last = revision.settings.population.culls, conn.execute(_LAST).first()
    if not rules.scheduled:
        return None
    due: float = (last.round if last else 0) + rules.every_rounds
    return max(0, due - clock.rounds(conn))


def is_due(conn: Connection, revision: Revision) -> bool:
    left = rounds_to_next(conn, revision)
    return left is not None and clock.has_come(0, left) and records.count_living(conn) > 0


def hold(conn: Connection, revision: Revision, by: Actor, *, grace: bool = True) -> Selection:
    population, time = revision.settings.population, clock.rounds(conn)
    chosen = preview(conn, revision, grace=grace)
    cull = _add(conn, by)
    for each in chosen.judgements:
        name = each.figures.name
        if each.ground:
            window = population.appeals.window_rounds
            cases.sentence(conn, name, cull, each.ground, each.reason, window)
        elif each.figures.suspended:
            # It could not work, so on its return it gets the time that a newborn does.
            rest = population.culls.every_rounds + population.culls.grace_rounds
            fitness.spare(conn, name, time + max(rest, each.figures.spared_for))
    fitness.fade(conn, [each.figures for each in chosen.judgements])
    facts = {"cull": cull, "living": len(chosen.judgements), "condemned": len(chosen.condemned)}
    events.record(conn, "cull.held", actor=by, facts=facts)
    return chosen


def lift_if_moot(conn: Connection, case: Case, revision: Revision) -> bool:
    if cases.get(conn, case.id).state not in cases.OPEN:
        return True
    if why := _why_moot(conn, case, revision):
        cases.lift(conn, case, why)
    return why is not None


def _why_moot(conn: Connection, case: Case, revision: Revision) -> str | None:
    agent = records.get(conn, case.agent)
    if agent.protected:
        return "the owner protects you"
    if agent.status is Status.SUSPENDED:
        return "the owner has suspended you"
    balance = standing(conn, wallet(agent.name)).balance
    if case.ground is Ground.BROKE and balance >= revision.economy.least_balance:
        return "you can pay for a wake again"
    idle = case.reason == selection.EARNED_NOTHING
    if idle and fitness.figures(conn, agent.name, revision).earned > 0:
        return "you have earned something since"
    return None


def have_begun(conn: Connection) -> bool:
    """Whether a cull has been held, and no teardown since."""
    last = conn.execute(_LAST).first()
    return last is not None and last.held_by != _TEARDOWN


def note_teardown(conn: Connection) -> None:
    _add(conn, _TEARDOWN)


def _add(conn: Connection, by: str) -> int:
    row = culls.insert().values(round=clock.rounds(conn), held_by=by).returning(culls.c.id)
    number: int = conn.execute(row).scalar_one()
    return number
