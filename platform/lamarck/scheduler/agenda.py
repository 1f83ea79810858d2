"""Each agent's wakes and when they are due. A wake is struck off before it runs, so never twice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, select

from lamarck.agents import inbox
from lamarck.agents.records import Agent, Status, agents
from lamarck.scheduler.tables import agendas
from lamarck.scheduler.wakes import Schedule, Wake
from lamarck_ledger.db import now

# The platform's own, whatever the schedule says: a condemned agent is woken to plead.
CONDEMNED = Wake("on", "condemned")
_OF_AGENT = select(agendas).filter_by(agent=bindparam("name"))


@dataclass(frozen=True, slots=True)
class Entry:
    wake: Wake
    due_at: float | None


@dataclass(frozen=True)
class Agenda:
    entries: tuple[Entry, ...] = ()
    problem: str | None = None  # What is wrong with schedule.yaml.
    not_before: float = 0

    @property
    def next_wake(self) -> float | None:
        times = [entry.due_at for entry in self.entries if entry.due_at is not None]
        return max(min(times), self.not_before) if times else None


def of(conn: Connection, name: str) -> Agenda:
    row = conn.execute(_OF_AGENT, {"name": name}).first()
    if row is None:
        return Agenda()
    entries = tuple(Entry(Wake(*wake), due_at) for *wake, due_at in row.entries)
    return Agenda(entries, row.problem, row.not_before)


def counts(wake: Wake, agent: Agent, preset: str) -> bool:
    """An experiment deals out turns itself, so routine wakes after the first would only spend."""
    return preset == "standing" or not agent.episodes or bool(wake.task) or not wake.recurs


def due(conn: Connection) -> list[str]:
    """Active agents with a wake due. Whoever has waited longest comes first."""
    query = _active(agendas.c.agent).where(agendas.c.due_at <= now(conn))
    return list(conn.scalars(query.order_by(agendas.c.due_at, agents.c.id)))


def soonest(conn: Connection) -> float | None:
    """The next wake that is still to come."""
    query = _active(func.min(agendas.c.due_at)).where(agendas.c.due_at > now(conn))
    moment: float | None = conn.scalar(query)
    return moment


def plan(conn: Connection, agent: Agent, schedule: Schedule) -> None:
    """Adopts the schedule. A wake that it had before keeps its time."""
    old = of(conn, agent.name)
    known = {entry.wake: entry for entry in old.entries}
    entries = tuple(
        known.get(wake)
        or Entry(wake, wake.first(now(conn), agent.born_at, ever_woken=agent.episodes > 0))
        for wake in (*schedule.wakes, CONDEMNED)
    )
    if schedule.problem and schedule.problem != old.problem:
        inbox.post(conn, agent.name, "problem", schedule.problem)
    _store(conn, agent.name, old, Agenda(entries, schedule.problem, old.not_before))


def trigger(conn: Connection, name: str, event: str, *, at_once: bool) -> None:
    old = of(conn, name)
    wakes = [e.wake for e in old.entries if (e.wake.kind, e.wake.when) == ("on", event)]
    if wakes:
        new = _set(old, wakes, now(conn))
        _store(conn, name, old, replace(new, not_before=0) if at_once else new)


def news_was_read(conn: Connection, name: str) -> None:
    """Any episode delivers the inbox, so no other wake is needed for that alone."""
    old = of(conn, name)
    wakes = [e.wake for e in old.entries if e.wake.kind == "on" and not e.wake.task]
    _store(conn, name, old, _set(old, wakes, None))


def take(conn: Connection, name: str, gap_seconds: float) -> list[Wake]:
    """Strikes off every wake that is due. One episode serves them all."""
    old, present = of(conn, name), now(conn)
    wakes = [e.wake for e in old.entries if e.due_at is not None and e.due_at <= present]
    entries = tuple(
        Entry(entry.wake, entry.wake.after(present)) if entry.wake in wakes else entry
        for entry in old.entries
    )
    _store(conn, name, old, replace(old, entries=entries, not_before=present + gap_seconds))
    return wakes


def put_back(conn: Connection, name: str, wakes: Sequence[Wake]) -> None:
    """For wakes whose episode never had its chance."""
    old = of(conn, name)
    _store(conn, name, old, _set(old, wakes, now(conn)))


def erase(conn: Connection, name: str) -> None:
    conn.execute(agendas.delete().filter_by(agent=name))


def _active[T](column: ColumnElement[T]) -> Select[T]:
    query = select(column).join_from(agendas, agents, agendas.c.agent == agents.c.name)
    return query.where(agents.c.status == Status.ALIVE)


def _set(agenda: Agenda, wakes: Iterable[Wake], due_at: float | None) -> Agenda:
    chosen = set(wakes)
    entries = (Entry(e.wake, due_at) if e.wake in chosen else e for e in agenda.entries)
    return replace(agenda, entries=tuple(entries))


def _store(conn: Connection, name: str, old: Agenda, new: Agenda) -> None:
    if new == old or not new.entries:
        return
    row = {
        "entries": [[e.wake.kind, e.wake.when, e.wake.task, e.due_at] for e in new.entries],
        "problem": new.problem,
        "due_at": new.next_wake,
        "not_before": new.not_before,
    }
    if not conn.execute(agendas.update().filter_by(agent=name).values(row)).rowcount:
        conn.execute(agendas.insert().values(agent=name, **row))
