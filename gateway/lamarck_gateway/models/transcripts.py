"""What each run asked and was answered, as the gateway saw it, and what its harness reported.

Entries are only appended, and ids rise in commit order, so a reader with a cursor misses nothing.
Of a sealed run, only how each call ended is kept: no text is ever stored.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import orjson
import sqlalchemy as sa

from lamarck_gateway.models.refusal import Json, Status
from lamarck_gateway.permits import Permit, permits
from lamarck_ledger.db import metadata, now
from lamarck_ledger.errors import NotFound
from lamarck_ledger.sql import Prepared, RowId, clamp_id, page_size

PROMPT = "prompt"
REPLY = "reply"
PAGE_CHARACTERS = 8 * 2**20
_ROW_BYTES = 120
_EXCERPT_CHARACTERS = 150
_SEARCHED_ENTRIES = 2000
_NOT_WORDS = ("call", "model", "role", "type", "finish", "cost", "id", "tool_call_id", "signature")

transcripts = sa.Table(
    "transcripts",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("run", sa.String, nullable=False),
    sa.Column("permit", sa.String, nullable=False),
    sa.Column("kind", sa.String, nullable=False),
    sa.Column("seen", sa.Boolean, nullable=False),
    sa.Column("status", sa.String),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("data", sa.Text, nullable=False),
    # With the size, so that adding it up reads no text.
    sa.Index(None, "run", "id", "size"),
)

_ADD = Prepared(
    sa.insert(transcripts)
    .values({column: sa.bindparam(column.name) for column in transcripts.c[1:]})
    .returning(transcripts.c.id)
)
_WITH_PERMITS = transcripts.join(permits, permits.c.id == transcripts.c.permit)


@dataclass(frozen=True, slots=True)
class Entry:
    """`data` is hostile text. Its fields, by kind:

    prompt: call, model, messages (only those that the run has not just sent), base, layout
    reply: call, model, text, reasoning, tool_calls, finish, tokens, cost (dollars), error
    """

    id: int
    at: float
    permit: str
    parent: str | None
    """With `depth` and `label`, places a sub-agent under the permit that started it."""
    depth: int
    label: str
    kind: str
    seen: bool
    """The platform saw this itself. Otherwise it has only the harness's word."""
    status: Status | None
    data: Json


@dataclass(frozen=True, slots=True)
class Hit:
    id: int
    run: str
    agent: str | None
    at: float
    excerpt: str


@dataclass(frozen=True, slots=True)
class Outcome:
    served: int
    refused_for_budget: int
    provider_failed: int
    last_failure: str = ""
    """What the latest failure of a provider said: hostile text. A sealed run has none."""


def record(
    conn: sa.Connection, permit: Permit, kind: str, data: str, status: Status | None = None
) -> int:
    """Adds what the gateway saw. `data` is JSON."""
    return _add(conn, permit, kind, data, status and status.value, seen=True)


def report(conn: sa.Connection, permit: Permit, kind: str, data: Mapping[str, Any]) -> int:
    """Adds what a harness says it did. The caller has redacted it."""
    return _add(conn, permit, kind, orjson.dumps(dict(data)).decode(), None, seen=False)


def mark_retried(conn: sa.Connection, run: str, entries: list[int]) -> None:
    """For failures whose request was sent again and served, which therefore excuse nothing."""
    which = (transcripts.c.run == run) & transcripts.c.id.in_(entries)
    conn.execute(transcripts.update().where(which).values(status=Status.RETRIED.value))


def read(conn: sa.Connection, run: str, *, after: int = 0, limit: int = 200) -> list[Entry]:
    """Oldest first; read on from the last id until a page is empty. A sealed run has none."""
    columns = [transcripts.c.get(name, permits.c.get(name)) for name in Entry.__slots__]
    query = sa.select(*columns).select_from(_WITH_PERMITS)  # type: ignore[arg-type]
    query = query.where(transcripts.c.run == run, transcripts.c.id > clamp_id(after))
    query = query.where(sa.not_(permits.c.sealed))
    entries, characters = [], 0
    with conn.execute(query.order_by(transcripts.c.id).limit(page_size(limit))) as rows:
        for row in rows:
            parsed = {"status": row.status and Status(row.status), "data": orjson.loads(row.data)}
            entries.append(Entry(**row._asdict() | parsed))
            characters += len(row.data)
            if characters > PAGE_CHARACTERS:
                break
    return entries


def whole_prompt(conn: sa.Connection, entry: Entry) -> list[Json]:
    """Every message that a prompt entry sent, with those that earlier entries hold."""
    chain = [entry.data]
    while base := chain[-1]["base"]:
        data = conn.scalar(sa.select(transcripts.c.data).where(transcripts.c.id == base))
        if data is None:
            raise NotFound("The earlier part of this transcript has been deleted.")
        chain.append(orjson.loads(data))
    messages: list[Json] = []
    for prompt in reversed(chain):
        known = messages + prompt["messages"]
        messages = [message for start, end in prompt["layout"] for message in known[start:end]]
    return messages


def search(
    conn: sa.Connection,
    text: str,
    *,
    agent: str | None = None,
    limit: int = 20,
    ids: range | None = None,
) -> list[Hit]:
    """Entries that hold the text, newest first, never from a sealed run. None is every agent."""
    written = orjson.dumps(text.encode(errors="replace").decode()).decode()[1:-1]
    query = sa.select(*transcripts.c["id", "run", "at", "data"], permits.c.agent)
    query = query.select_from(_WITH_PERMITS).where(
        sa.not_(permits.c.sealed), transcripts.c.data.icontains(written, autoescape=True)
    )
    if agent is not None:
        query = query.where(permits.c.agent == agent, transcripts.c.run.in_(_runs_of(agent)))
    if ids is not None:
        query = query.where(transcripts.c.id >= ids.start, transcripts.c.id < ids.stop)
    hits: list[Hit] = []
    with conn.execute(query.order_by(transcripts.c.id.desc()).limit(_SEARCHED_ENTRIES)) as rows:
        for row in rows:
            if len(hits) >= limit:
                break
            if excerpt := _excerpt(orjson.loads(row.data), text):
                hits.append(Hit(row.id, row.run, row.agent, row.at, excerpt))
    return hits


def stretch(conn: sa.Connection, before: int | None, size: int) -> range:
    """The ids of the newest entries below `before` that add up to about `size` bytes."""
    older = sa.true() if before is None else transcripts.c.id < clamp_id(before)
    query = sa.select(*transcripts.c["id", "size"]).where(older).order_by(transcripts.c.id.desc())
    ids = []
    with conn.execute(query.limit(_SEARCHED_ENTRIES)) as rows:
        for entry, its_size in rows:
            ids.append(entry)
            if (size := size - its_size) <= 0:
                break
    return range(ids[-1], ids[0] + 1) if ids else range(0)


def outcome(conn: sa.Connection, run: str) -> Outcome:
    query = sa.select(transcripts.c.status, sa.func.count()).where(transcripts.c.run == run)
    counts: dict[str, int] = dict(conn.execute(query.group_by(transcripts.c.status)).all())
    wanted = (Status.SERVED, Status.OVER_BUDGET, Status.PROVIDER_FAILED)
    served, refused, failed = (counts.get(status, 0) for status in wanted)
    served += counts.get(Status.SHORTENED, 0)
    return Outcome(served, refused, failed, _last_failure(conn, run) if failed else "")


def erase(conn: sa.Connection, agent: str) -> int:
    theirs = transcripts.c.run.in_(_runs_of(agent))
    return conn.execute(sa.delete(transcripts).where(theirs)).rowcount


def _add(
    conn: sa.Connection, permit: Permit, kind: str, data: str, status: str | None, *, seen: bool
) -> int:
    data = "{}" if permit.sealed else data
    size = _ROW_BYTES + len(data if data.isascii() else data.encode())
    row = {"at": now(conn), "run": permit.run, "permit": permit.id, "kind": kind, "size": size}
    entry_id: int = _ADD.all(conn, row | {"seen": seen, "status": status, "data": data})[0][0]
    return entry_id


def _last_failure(conn: sa.Connection, run: str) -> str:
    query = sa.select(transcripts.c.data).filter_by(run=run, status=Status.PROVIDER_FAILED.value)
    data = conn.scalar(query.order_by(transcripts.c.id.desc()).limit(1))
    return str(orjson.loads(data or "{}").get("error") or "")


def _runs_of(agent: str) -> sa.Select[Any]:
    return sa.select(permits.c.run).where(permits.c.agent == agent).correlate(None)


def _excerpt(data: Json, text: str) -> str | None:
    for words in _words(data):
        if (at := words.lower().find(text.lower())) >= 0:
            return words[max(0, at - _EXCERPT_CHARACTERS) : at + len(text) + _EXCERPT_CHARACTERS]
    return None


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _words(item)
    elif isinstance(value, dict):
        yield from _words([item for name, item in value.items() if name not in _NOT_WORDS])
