"""A condemned agent's case, from the sentence to its end."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, select

from lamarck.agents import inbox, records
from lamarck.population import clock
from lamarck.population.culls import fitness
from lamarck.population.culls.selection import Ground
from lamarck.population.culls.settings import AppealSettings
from lamarck.population.culls.tables import cases, pleas
from lamarck_ledger import events, flags
from lamarck_ledger.errors import Conflict, NotFound
from lamarck_ledger.events import Actor
from lamarck_ledger.sql import clamp_id


class State(StrEnum):
    CONDEMNED = "condemned"  # It may still plead.
    DENIED = "denied"
    REFERRED = "referred"  # To the owner.
    REPRIEVED = "reprieved"
    LIFTED = "lifted"
    DEAD = "dead"


class Ruling(StrEnum):
    """Anubis's. It stays on record whatever the owner then does."""

    REPRIEVE = "reprieve"
    DENY = "deny"


OPEN = (State.CONDEMNED, State.DENIED, State.REFERRED)
_UNHEARD = (cases.c.state == State.CONDEMNED) & cases.c.agent.in_(select(pleas.c.agent))
_OPEN_CASE = select(cases).where(cases.c.agent == bindparam("agent"), cases.c.state.in_(OPEN))


@dataclass(frozen=True)
class Case:
    id: int
    agent: str
    cull: int
    ground: Ground
    reason: str
    state: State
    due: float  # The round at which the sentence is carried out, or a reprieve ends.
    ruling: Ruling | None
    plea: str | None  # An agent's text.
    opinion: str | None  # A model's text.


def sentence(
    conn: Connection, agent: str, cull: int, ground: Ground, reason: str, window: float
) -> None:
    row = {"agent": agent, "cull": cull, "ground": ground, "reason": reason}
    due = clock.rounds(conn) + window
    conn.execute(cases.insert().values(**row, state=State.CONDEMNED, due=due))
    facts = {"cull": cull, "ground": ground, "reason": reason}
    events.record(conn, "agent.condemned", actor="platform", agent=agent, facts=facts)
    news = f"A cull has condemned you: {reason}. You die in {window:g} rounds."
    inbox.post(conn, agent, "condemned", f"{news} Your scoreboard says whether you may appeal.")


def get(conn: Connection, case_id: int) -> Case:
    if found := _where(conn, cases.c.id == clamp_id(case_id)):
        return found[0]
    raise NotFound(f"There is no case {case_id}. `lamarck appeals` lists them.")


def open_cases(conn: Connection) -> list[Case]:
    return _where(conn, cases.c.state.in_(OPEN))


def ripe(conn: Connection, by_hand: bool) -> list[Case]:
    """Sentences to carry out. A cull by hand waits for nothing but a plea on file and the owner."""
    is_due = cases.c.due <= clock.rounds(conn) + clock.ROUNDING
    when = cases.c.state != State.REFERRED if by_hand else is_due
    return _where(conn, cases.c.state.in_(OPEN) & when & ~_UNHEARD)


def open_case_of(conn: Connection, agent: str) -> Case | None:
    row = conn.execute(_OPEN_CASE, {"agent": agent}).first()
    return _case(row) if row else None


def is_running(conn: Connection, case: Case) -> bool:
    """Open, or a reprieve that has not run out: the owner may still overrule either."""
    return case.state in OPEN or (case.state is State.REPRIEVED and case.due > clock.rounds(conn))


def recent(conn: Connection, limit: int) -> list[Case]:
    return list(map(_case, conn.execute(select(cases).order_by(cases.c.id.desc()).limit(limit))))


def to_be_heard(conn: Connection) -> list[Case]:
    return _where(conn, _UNHEARD)


def why_no_appeal(conn: Connection, agent: str, limits: AppealSettings) -> str | None:
    case = open_case_of(conn, agent)
    if case and case.state is not State.CONDEMNED:
        return "Your one appeal has been heard."
    return why_no_reprieve(conn, agent, case.cull if case else None, limits)


def why_no_reprieve(
    conn: Connection, agent: str, cull: int | None, limits: AppealSettings
) -> str | None:
    def granted(which: ColumnElement[bool]) -> int:
        query = select(func.count()).where(which, cases.c.ruling == Ruling.REPRIEVE)
        return conn.execute(query).scalar_one()

    if granted(cases.c.agent == agent) >= limits.reprieves_per_agent:
        return f"No reprieve is left: an agent may have {limits.reprieves_per_agent}."
    if cull is not None and granted(cases.c.cull == cull) >= limits.reprieves_per_cull:
        return f"No reprieve is left: a cull may give {limits.reprieves_per_cull}."
    return None


def plead(conn: Connection, agent: str, text: str, limits: AppealSettings) -> None:
    """Until it is heard, a new plea replaces the last."""
    records.get_living(conn, agent)
    if why := why_no_appeal(conn, agent, limits):
        raise Conflict(why)
    if not _drop_plea(conn, agent):
        events.record(conn, "appeal.filed", actor="agent", agent=agent)
    conn.execute(pleas.insert().values(agent=agent, text=text))


def plea_of(conn: Connection, agent: str) -> str | None:
    plea: str | None = conn.scalar(select(pleas.c.text).where(pleas.c.agent == agent))
    return plea


def note_hearing(
    conn: Connection, case: Case, plea: str, ruling: Ruling | None, opinion: str
) -> None:
    _drop_plea(conn, case.agent)
    _change(conn, case, plea=plea, ruling=ruling, opinion=opinion)
    facts = {"case": case.id, "ruling": ruling}
    events.record(conn, "appeal.heard", actor="platform", agent=case.agent, facts=facts)


def deny(conn: Connection, case: Case, window: float) -> None:
    """The owner gets a whole window in which to overrule it."""
    _change(conn, case, state=State.DENIED, due=max(case.due, clock.rounds(conn) + window))
    inbox.post(conn, case.agent, "appeal", "Your appeal was denied.")


def refer(conn: Connection, case: Case, wait: float, why: str) -> None:
    _change(conn, case, state=State.REFERRED, due=max(case.due, clock.rounds(conn) + wait))
    summary = (
        f"Anubis gave no ruling on the appeal of {case.agent}. Decide with `lamarck appeals spare "
        f"{case.id}` or `lamarck appeals deny {case.id}`. In {wait:g} rounds the sentence stands."
    )
    about = {"case": case.id}
    flags.raise_flag(
        conn, "appeal_referred", summary, agent=case.agent, key=_key(case), facts=about, text=why
    )
    inbox.post(conn, case.agent, "appeal", "Your appeal has gone to the owner.")


def reprieve(conn: Connection, case: Case, rounds: float, by: Actor) -> None:
    until = clock.rounds(conn) + rounds
    fitness.spare(conn, case.agent, until)
    _close(conn, case, state=State.REPRIEVED, due=until)
    facts = {"case": case.id, "rounds": rounds}
    events.record(conn, "agent.reprieved", actor=by, agent=case.agent, facts=facts)
    inbox.post(conn, case.agent, "appeal", f"You are reprieved for {rounds:g} rounds.")


def lift(conn: Connection, case: Case, why: str) -> None:
    _close(conn, case, state=State.LIFTED)
    facts = {"case": case.id, "why": why}
    events.record(conn, "sentence.lifted", actor="platform", agent=case.agent, facts=facts)
    inbox.post(conn, case.agent, "appeal", f"Your sentence is lifted: {why}.")


def close_at_death(conn: Connection, agent: str) -> None:
    for case in _where(conn, cases.c.agent == agent)[-1:]:
        if is_running(conn, case):
            _close(conn, case, state=State.DEAD)
    _drop_plea(conn, agent)
    conn.execute(cases.update().where(cases.c.agent == agent).values(plea=None))


def _close(conn: Connection, case: Case, **values: object) -> None:
    _change(conn, case, **values)
    flags.resolve_key(conn, _key(case))


def _change(conn: Connection, case: Case, **values: object) -> None:
    conn.execute(cases.update().where(cases.c.id == case.id).values(values))


def _drop_plea(conn: Connection, agent: str) -> bool:
    return conn.execute(pleas.delete().where(pleas.c.agent == agent)).rowcount > 0


def _key(case: Case) -> str:
    return f"appeal:{case.id}"


def _where(conn: Connection, which: ColumnElement[bool]) -> list[Case]:
    return list(map(_case, conn.execute(select(cases).where(which).order_by(cases.c.id))))


def _case(row: Row[Any]) -> Case:
    ruling = Ruling(row.ruling) if row.ruling else None
    stored = Case(**row._asdict())
    return replace(stored, ground=Ground(row.ground), state=State(row.state), ruling=ruling)
