"""Deletes the transcripts of runs that are over, so that they cannot fill the disk."""

import heapq
from dataclasses import dataclass

import sqlalchemy as sa

from lamarck_gateway.models.settings import GatewaySettings
from lamarck_gateway.models.transcripts import transcripts
from lamarck_gateway.permits import permits
from lamarck_ledger import events
from lamarck_ledger.db import Database, now
from lamarck_ledger.sql import total

_ENTRIES_PER_WRITE = 100


@dataclass(frozen=True, slots=True)
class _Kept:
    run: str
    agent: str
    size_bytes: int
    live: bool
    aged: bool


async def prune(db: Database, limits: GatewaySettings) -> None:
    """In small writes, since every call's hold waits behind each."""
    if runs := await db.read(_due, limits):
        await db.write(
            events.record, "transcripts.pruned", actor="platform", facts={"runs": len(runs)}
        )
    for run in runs:
        while await db.write(_delete_newest, run):
            pass


def _due(conn: sa.Connection, limits: GatewaySettings) -> list[str]:
    most, days = limits.kept_transcript_bytes, limits.transcript_days
    if days is None and conn.execute(sa.select(total(transcripts.c.size))).scalar_one() <= most:
        return []
    runs = _kept(conn, days)
    young = [one for one in runs if not one.aged]
    return [one.run for one in runs if one.aged] + _over_the_limit(young, most)


def _kept(conn: sa.Connection, days: float | None) -> list[_Kept]:
    """Oldest first."""
    first, size = sa.func.min(transcripts.c.id), total(transcripts.c.size)
    sizes = sa.select(transcripts.c.run, first.label("first"), size.label("size"))
    runs = sizes.group_by(transcripts.c.run).subquery()
    permit, at = permits.c, now(conn)
    live_until = sa.func.max(sa.case((permit.revoked, 0), else_=permit.expires_at))
    terms = sa.func.max(permit.agent), live_until, sa.func.max(permit.expires_at)
    query = sa.select(runs.c.run, runs.c.size, *terms).join(permits, permit.run == runs.c.run)
    rows = conn.execute(query.group_by(*runs.c).order_by(runs.c.first))
    aged_by = 0 if days is None else at - days * 86_400
    return [
        _Kept(run, agent or "", size_bytes, live=until > at, aged=expires_at < aged_by)
        for run, size_bytes, agent, until, expires_at in rows
    ]


def _over_the_limit(runs: list[_Kept], most_bytes: int) -> list[str]:
    """Whoever keeps the most loses its oldest run, so no agent can flush out another's."""
    kept: dict[str, int] = {}
    newest_first: dict[str, list[_Kept]] = {}
    for one in reversed(runs):
        kept[one.agent] = kept.get(one.agent, 0) + one.size_bytes
        if not one.live:
            newest_first.setdefault(one.agent, []).append(one)
    # What live runs hold cannot be freed yet, and must not cost anyone else a transcript.
    excess = sum(one.size_bytes for one in runs if not one.live) - most_bytes
    largest = sorted((-kept[agent], agent) for agent in newest_first)
    due = []
    while excess > 0:
        negated_bytes, agent = heapq.heappop(largest)
        oldest = newest_first[agent].pop()
        due.append(oldest.run)
        excess -= oldest.size_bytes
        if newest_first[agent]:
            heapq.heappush(largest, (negated_bytes + oldest.size_bytes, agent))
    return due


def _delete_newest(conn: sa.Connection, run: str) -> int:
    """A prompt leans on earlier ones, so what is left at any moment can still be read."""
    ids = sa.select(transcripts.c.id).where(transcripts.c.run == run).correlate(None)
    newest = ids.order_by(transcripts.c.id.desc()).limit(_ENTRIES_PER_WRITE)
    return conn.execute(sa.delete(transcripts).where(transcripts.c.id.in_(newest))).rowcount
