"""Judged attempts: for the next wake message, for reflection and for rankings."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Select, case, false, func, select, update

from lamarck.jobs.records import Score, Verdict
from lamarck.jobs.tables import job_attempts, jobs

_attempt = job_attempts.c
_PASSES = func.count(case((_attempt.passed, 1)))
_JUDGED = _attempt.passed.is_not(None)
_VERDICTS = (
    select(
        _attempt.job,
        _attempt.episode,
        jobs.c.prompt,
        func.coalesce(_attempt.answer, ""),
        _attempt.passed,
        _attempt.feedback,
        case((_attempt.passed, _attempt.bounty), else_=0),
    )
    .join_from(job_attempts, jobs)
    .where(_JUDGED)
)


def verdict_of(conn: Connection, episode: str) -> Verdict | None:
    return next(iter(_read(conn, _VERDICTS.where(_attempt.episode == episode))), None)


def undelivered_verdicts(conn: Connection, agent: str, limit: int = 20) -> list[Verdict]:
    """Oldest first."""
    query = _VERDICTS.where(_attempt.agent == agent, _attempt.delivered == false())
    return _read(conn, query.order_by(_attempt.number).limit(limit))


def mark_delivered(conn: Connection, episodes: Iterable[str]) -> None:
    conn.execute(update(job_attempts).where(_attempt.episode.in_(episodes)).values(delivered=True))


def attempts(
    conn: Connection, agent: str, *, passed: bool | None = None, limit: int
) -> list[Verdict]:
    """Newest first."""
    query = _VERDICTS.where(_attempt.agent == agent)
    if passed is not None:
        query = query.where(_attempt.passed == passed)
    return _read(conn, query.order_by(_attempt.number.desc()).limit(limit))


def scores(conn: Connection) -> dict[str, Score]:
    """By agent. Excused attempts are left out."""
    query = select(_attempt.agent, _PASSES, func.count()).where(_JUDGED).group_by(_attempt.agent)
    return {agent: Score(passed, tried) for agent, passed, tried in conn.execute(query)}


def score(conn: Connection, agent: str) -> Score:
    query = select(_PASSES, func.count()).where(_JUDGED, _attempt.agent == agent)
    return Score(*conn.execute(query).one())


def _read(conn: Connection, query: Select[*tuple[Any, ...]]) -> list[Verdict]:
    return [Verdict(*row) for row in conn.execute(query)]
