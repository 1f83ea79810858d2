"""Each agent's track record: its results, and whether it must rest after failing."""

from dataclasses import asdict, dataclass, field, replace

from sqlalchemy import Connection, bindparam, select

from lamarck.agents import records
from lamarck.agents.records import Status, agents
from lamarck.episodes.log import Episode, Result
from lamarck.jobs.tables import AnyRow
from lamarck.population.clades import Node, Tally
from lamarck.scheduler import funds
from lamarck.scheduler.tables import track_records
from lamarck_gateway.models import transcripts
from lamarck_ledger.db import now
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money.caps import Cap

FAILURES_BEFORE_A_REST = 3
_FIRST_REST_SECONDS = 5
_LONGEST_REST_SECONDS = 24 * 3600
# An outage is not the agent's fault, so it must be back soon after the provider is.
_LONGEST_REST_IN_AN_OUTAGE_SECONDS = 60
_OF_AGENT = select(track_records).filter_by(agent=bindparam("name"))


@dataclass(frozen=True, slots=True)
class Record:
    tally: Tally = field(default_factory=Tally)
    failures: int = 0  # In a row.
    trouble: str | None = None
    rests_until: float = 0
    short_at: int = 0


@dataclass(frozen=True)
class Noted:
    job: Tally | None = None  # What the episode added to the tally.
    outage: str | None = None  # How the provider failed.
    had_its_chance: bool = True


def of(conn: Connection, name: str) -> Record:
    row = conn.execute(_OF_AGENT, {"name": name}).first()
    return _record(row) if row else Record()


def of_the_active(conn: Connection) -> dict[str, Record]:
    """Those never woken are left out."""
    query = select(track_records).join(agents, agents.c.name == track_records.c.agent)
    rows = conn.execute(query.where(agents.c.status == Status.ALIVE))
    return {row[0]: _record(row) for row in rows}


def family_tree(conn: Connection) -> list[Node]:
    """Every agent, living or dead, in order of birth."""
    record = track_records.c
    query = select(agents.c.name, agents.c.parent, record.passed, record.tried, record.cost)
    query = query.outerjoin(track_records, record.agent == agents.c.name).order_by(agents.c.id)
    return [
        Node(name, parent, Tally(passed or 0, tried or 0, cost or 0))
        for name, parent, passed, tried, cost in conn.execute(query)
    ]


def note_episode(conn: Connection, episode: Episode, episode_cap: int) -> Noted:
    name, calls = episode.agent, transcripts.outcome(conn, episode.id)
    job = Tally(int(bool(episode.passed)), 1, episode.cost) if episode.job else None
    unjudged = episode.passed is None
    if unjudged and episode.status is Result.STOPPED:
        note_failure(conn, name, f"its episodes are cut short; see `lamarck log {name}`")
        return Noted(had_its_chance=False)
    if unjudged and calls.provider_failed and (episode.job or not episode.cost):
        trouble = "its model's provider fails; `lamarck doctor` tests it"
        note_failure(conn, name, trouble, _LONGEST_REST_IN_AN_OUTAGE_SECONDS)
        return Noted(outage=calls.last_failure, had_its_chance=False)
    if unjudged and calls.refused_for_budget:
        limit = funds.tightest(conn, records.get(conn, name))
        if funds.unspent(limit) > episode_cap - episode.cost:
            raising = "raise it with `lamarck set budget.per_episode USD`"
            note_failure(
                conn, name, f"it runs into the episode cap (${to_text(episode_cap)}); {raising}"
            )
        else:
            _note_shortage(conn, episode, limit)
            return Noted(had_its_chance=episode.cost > 0)
    elif episode.status in (Result.CRASHED, Result.TIMEOUT) and not episode.passed:
        note_failure(conn, name, f"its episodes end as {episode.status}; see `lamarck log {name}`")
    else:
        _store(conn, name, Record(of(conn, name).tally + (job or Tally())))
        return Noted(job)
    if job:
        record = of(conn, name)
        _store(conn, name, replace(record, tally=record.tally + job))
    return Noted(job)


def note_failure(
    conn: Connection, name: str, trouble: str, longest: float = _LONGEST_REST_SECONDS
) -> None:
    record = of(conn, name)
    failures = record.failures + 1
    rests_until = now(conn) + min(longest, rest_seconds(failures))
    _store(conn, name, replace(record, failures=failures, trouble=trouble, rests_until=rests_until))


def end_rest(conn: Connection, name: str | None = None) -> None:
    """Everyone's, unless one is named."""
    whose = track_records.c.agent == name if name else track_records.c.rests_until > 0
    conn.execute(track_records.update().where(whose).values(rests_until=0))


def rest_seconds(failures: int) -> float:
    beyond = failures - FAILURES_BEFORE_A_REST
    return 0 if beyond < 0 else _FIRST_REST_SECONDS * 4.0 ** min(beyond, 10)


def _note_shortage(conn: Connection, episode: Episode, limit: Cap) -> None:
    if episode.cost:
        return
    if limit.scope in funds.COLONY_WIDE:
        funds.note_shortage(conn, limit)
        return
    record = of(conn, episode.agent)
    # Once may be one long task. Twice in a row, it is the money.
    short_at = funds.unspent(limit) if record.failures else 0
    _store(conn, episode.agent, replace(record, failures=record.failures + 1, short_at=short_at))


def _record(row: AnyRow) -> Record:
    _, passed, tried, cost, *rest = row
    return Record(Tally(passed, tried, cost), *rest)


def _store(conn: Connection, name: str, record: Record) -> None:
    row = asdict(record)
    row |= row.pop("tally")
    if not conn.execute(track_records.update().filter_by(agent=name), row).rowcount:
        conn.execute(track_records.insert().values(agent=name, **row))
