"""Keeps the agendas in step with the audit trail: new schedules, and wakes on events."""

import asyncio
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.genomes.store import Genomes
from lamarck.scheduler import agenda, track
from lamarck.scheduler.tables import bookmark, move_bookmark
from lamarck.scheduler.wakes import Schedule, schedule_of
from lamarck_ledger import events
from lamarck_ledger.db import Database, now
from lamarck_ledger.events import Event

_BOOKMARK = "events"
_PAGE = 200
_CHANGE_THE_GENOME = ("agent.born", "episode.ended", "genome.changed")
_STARTED = "episode.started"
_TRIGGERS = {
    "agent.messaged": "message",
    "agent.granted": "grant",
    "job.passed": "verdict",
    "job.failed": "verdict",
    "agent.condemned": agenda.CONDEMNED.when,
}


async def catch_up(db: Database, genomes: Genomes) -> None:
    while True:
        start, present, page, changed = await db.read(_unread)
        if not page:
            return
        schedules = {}
        for name in changed:
            files = (await genomes.head(name)).files
            schedules[name] = await asyncio.to_thread(schedule_of, files, present)
        await db.write(_apply, start, page, schedules)


def _unread(conn: Connection) -> tuple[int, float, list[Event], list[str]]:
    start = bookmark(conn, _BOOKMARK)
    page = events.after(conn, start, limit=_PAGE, kinds=[*_CHANGE_THE_GENOME, _STARTED, *_TRIGGERS])
    names = {event.agent for event in page if event.agent and event.kind in _CHANGE_THE_GENOME}
    living = [name for name in names if records.get(conn, name).status is not records.Status.DEAD]
    return start, now(conn), page, living


def _apply(
    conn: Connection, start: int, page: Sequence[Event], schedules: Mapping[str, Schedule]
) -> None:
    if bookmark(conn, _BOOKMARK) != start:
        return
    for name, schedule in schedules.items():
        if (agent := records.get(conn, name)).status is not records.Status.DEAD:
            agenda.plan(conn, agent, schedule)
    for event in page:
        if event.agent and event.kind == _STARTED:
            agenda.news_was_read(conn, event.agent)
        elif event.agent and event.kind in _TRIGGERS:
            # An agent can cause its own verdicts, so only these two skip the gap between wakes.
            at_once = event.actor == "owner" or event.kind == "agent.condemned"
            agenda.trigger(conn, event.agent, _TRIGGERS[event.kind], at_once=at_once)
        if event.agent and event.actor == "owner":  # The owner may just have mended it.
            track.end_rest(conn, event.agent)
    move_bookmark(conn, _BOOKMARK, page[-1].id)
