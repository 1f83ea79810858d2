"""The record of every trial."""

from sqlalchemy import ColumnElement, Connection, select, true

from lamarck.gates.evidence import Trial
from lamarck.gates.tables import trials
from lamarck_ledger import events
from lamarck_ledger.errors import NotFound
from lamarck_ledger.sql import clamp_id


def open_trial(conn: Connection, trial: Trial, identity: str, behaviour: str) -> Trial:
    """The same question, asked again, carries on its earlier trial."""
    if earlier := _where(conn, trials.c.identity == identity, 1):
        return earlier[0]
    row = {"identity": identity, "behaviour": behaviour, "record": trial.model_dump()}
    number = conn.execute(trials.insert().values(row).returning(trials.c.id)).scalar_one()
    return trial.model_copy(update={"id": number})


def save(conn: Connection, trial: Trial) -> None:
    conn.execute(trials.update().filter_by(id=trial.id).values(record=trial.model_dump()))


def announce(conn: Connection, trial: Trial, actor: events.Actor = "platform") -> None:
    save(conn, trial)
    facts = {"trial": trial.id, "version": trial.candidate.commit, "verdict": trial.verdict}
    events.record(conn, "trial.decided", actor=actor, facts=facts)


def get(conn: Connection, number: int) -> Trial:
    found = _where(conn, trials.c.id == clamp_id(number), 1)
    if not found:
        raise NotFound(f"There is no trial {number}. `lamarck trials` lists them.")
    return found[0]


def recent(conn: Connection, limit: int | None = None) -> list[Trial]:
    """Newest first."""
    return _where(conn, true(), limit)


def of_behaviour(conn: Connection, behaviour: str) -> list[Trial]:
    return _where(conn, trials.c.behaviour == behaviour, None)


def _where(conn: Connection, which: ColumnElement[bool], limit: int | None) -> list[Trial]:
    query = select(trials.c.id, trials.c.record).where(which).order_by(trials.c.id.desc())
    rows = conn.execute(query.limit(limit))
    return [Trial.model_validate(record | {"id": number}) for number, record in rows]
