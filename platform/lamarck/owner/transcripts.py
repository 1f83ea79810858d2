"""What happened in a run: model calls, tools and network requests, as one sequence."""

import heapq
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from lamarck.agents import records
from lamarck.owner import steps
from lamarck.owner.steps import Step
from lamarck_gateway.models import transcripts
from lamarck_gateway.models.transcripts import Entry, Hit
from lamarck_gateway.permits import permits
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.errors import NotFound
from lamarck_ledger.events import Event

STRETCH_BYTES = 2**21
SEARCH_SECONDS = 0.08
_EGRESS = ("egress.request", "egress.reply", "egress.refused")


class Thread(BaseModel):
    """The run itself, or a sub-agent."""

    parent: str | None
    depth: int
    label: str


class Transcript(BaseModel):
    run: str
    steps: list[Step] = Field(description="A sub-agent's are together, where its first one was.")
    threads: dict[str, Thread] = Field(description="By permit.")
    after: int = Field(description="With `after_event`, where to read on from.")
    after_event: int
    more: bool


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    before: int | None
    """Where to search on from. None once the oldest entry has been searched."""


def _search_on(conn: Connection, text: str, before: int | None, limit: int) -> Found:
    hits: list[Hit] = []
    ids, deadline = (
        transcripts.stretch(conn, before, STRETCH_BYTES),
        time.monotonic() + SEARCH_SECONDS,
    )
    while ids:
        hits += transcripts.search(conn, text, limit=limit - len(hits), ids=ids)
        if len(hits) == limit:
            return Found(hits, hits[-1].id)
        ids = transcripts.stretch(conn, ids.start, STRETCH_BYTES)
        if ids and time.monotonic() > deadline:
            return Found(hits, ids.stop)
    return Found(hits, None)


def _read(conn: Connection, run: str, after: int, after_event: int, limit: int) -> Transcript:
    query = select(*permits.c["id", "parent", "depth", "label"])
    rows = conn.execute(query.where(permits.c.run == run, ~permits.c.sealed))
    threads = {row.id: Thread(**row._asdict()) for row in rows}
    entries = transcripts.read(conn, run, after=after, limit=limit)
    egress = events.after(conn, after_event, limit=limit, kinds=_EGRESS, run=run)
    egress = [event for event in egress if event.facts["permit"] in threads]
    sources: list[Sequence[Entry | Event]] = [entries, egress]
    taken: list[Entry | Event] = list(islice(heapq.merge(*sources, key=attrgetter("at")), limit))
    after = max((it.id for it in taken if isinstance(it, Entry)), default=after)
    after_event = max((it.id for it in taken if isinstance(it, Event)), default=after_event)
    more = transcripts.read(conn, run, after=after, limit=1) or events.after(
        conn, after_event, limit=1, kinds=_EGRESS, run=run
    )
    return Transcript(
        run=run,
        steps=nested(steps.of(taken), threads),
        threads=threads,
        after=after,
        after_event=after_event,
        more=bool(more and taken),
    )


def nested(in_time: list[Step], threads: dict[str, Thread]) -> list[Step]:
    """Sub-agents that ran side by side would otherwise be shuffled together."""
    members: dict[str | None, list[Step | str]] = {None: []}

    def members_of(permit: str | None) -> list[Step | str]:
        if permit is not None and permit not in members:
            members[permit] = []
            members_of(threads[permit].parent).append(permit)
        return members[permit]

    def flat(permit: str | None) -> Iterator[Step]:
        for member in members[permit]:
            yield from flat(member) if isinstance(member, str) else [member]

    for step in in_time:
        members_of(step.permit).append(step)
    return list(flat(None))


def _require_known(conn: Connection, run: str) -> None:
    open_to_view = select(permits.c.id).where(permits.c.run == run, ~permits.c.sealed)
    if not conn.scalar(open_to_view.limit(1)) and not events.before(conn, limit=1, run=run):
        raise NotFound(
            f"There is no episode {run!r:.80}, or it was a trial on a sealed job, which keeps no "
            "transcript. `lamarck log AGENT` lists an agent's episodes."
        )


@dataclass(frozen=True)
class TranscriptReports:
    db: Database

    async def read(
        self, run: str, *, limit: int, after: int = 0, after_event: int = 0
    ) -> Transcript:
        """Nothing of a sealed run is shown."""
        await self.db.read(_require_known, run)
        return await self.db.read(_read, run, after, after_event, limit)

    async def page_with(self, run: str, entry: int, *, limit: int) -> tuple[int, int]:
        """The cursors of the page that holds this entry."""
        start = (0, 0)
        while (page := await self.db.read(_read, run, *start, limit)).more and page.after < entry:
            start = (page.after, page.after_event)
        return start

    async def search_a_while(
        self, text: str, *, agent: str | None, before: int | None, limit: int
    ) -> Found:
        """Newest first. With no agent named, it gets only as far back as a moment allows."""
        if not agent:
            return await self.db.read(_search_on, text, before, limit)
        await self.db.read(records.get, agent)
        ids = None if before is None else range(before)
        hits = await self.db.read(transcripts.search, text, agent=agent, limit=limit, ids=ids)
        return Found(hits, hits[-1].id if len(hits) == limit else None)

    async def search(self, text: str, *, agent: str | None = None, limit: int) -> list[Hit]:
        """Newest first."""
        if agent:
            await self.db.read(records.get, agent)
        return await self.db.read(transcripts.search, text, agent=agent, limit=limit)
