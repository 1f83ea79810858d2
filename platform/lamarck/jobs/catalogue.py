"""Adding jobs and looking them up, for the owner. Nothing here is for an agent's eyes."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import batched

from sqlalchemy import Column, ColumnElement, Connection, false, func, insert, select

from lamarck.jobs import splits
from lamarck.jobs.checkers import CHECKERS
from lamarck.jobs.records import (
    MAX_ANSWER_CHARS,
    MAX_ID_CHARS,
    MAX_PROMPT_CHARS,
    Added,
    Job,
    Listed,
    NewJob,
    Rejection,
    Split,
    Status,
)
from lamarck.jobs.tables import AnyRow
from lamarck.jobs.tables import jobs as table
from lamarck_ledger import events
from lamarck_ledger.errors import NotFound
from lamarck_ledger.sql import storable

PREVIEW = func.substr(table.c.prompt, 1, 200)


def add(
    conn: Connection, jobs: Sequence[NewJob], *, bounty: int | None, actor: events.Actor = "owner"
) -> Added:
    """Add one file's jobs. A bounty of None means the colony's default at claim time."""
    rejected: list[Rejection] = []
    sound: list[tuple[NewJob, str, str]] = []
    for job in jobs:
        if fault := fault_in(job):
            rejected.append(Rejection(job.line, fault))
        else:
            sound.append((job, job.id or _id_for(job.prompt), splits.fingerprint(job.prompt)))

    namesakes = _where_in(conn, table.c.id, (each[1] for each in sound))
    contents = {row.id: _content(row) for row in namesakes}
    twins = list(_where_in(conn, table.c.fingerprint, (each[2] for each in sound)))
    split_of = {row.fingerprint: Split(row.split) for row in twins}
    # Stated splits come before the division, so an unsplit twin follows wherever it stands.
    for job, _, fingerprint in sound:
        if job.split:
            split_of.setdefault(fingerprint, job.split)
    split_of = splits.divide([each[2] for each in sound if not each[0].split]) | split_of

    held = {_content(row) for row in twins}
    rows = []
    for job, job_id, fingerprint in sound:
        split = split_of[fingerprint]
        if job.split and job.split != split:
            reason = f"the same prompt is already in the {split} split, so it cannot be {job.split}"
            rejected.append(Rejection(job.line, reason))
        elif not job.id and _content(job) in held:
            continue
        elif job_id not in contents:
            contents[job_id] = _content(job)
            rows.append(
                {"id": job_id, "fingerprint": fingerprint, "split": split, "source": job.source}
                | {"prompt": job.prompt, "answer": job.answer, "checker": job.checker}
                | {"bounty": bounty if job.bounty is None else job.bounty}
            )
        elif contents[job_id] != _content(job):
            reason = (
                f"another job already has the id {job_id!r}"
                if job.id
                else "the same prompt is already there with another answer"
            )
            rejected.append(Rejection(job.line, reason))

    if rows:
        conn.execute(insert(table).values(status=Status.OPEN), rows)
        events.record(conn, "jobs.added", actor=actor, facts={"jobs": len(rows)})
    rejected.sort(key=lambda rejection: rejection.line)
    return Added(len(rows), rejected, repeated=len(jobs) - len(rows) - len(rejected))


def fault_in(job: NewJob) -> str | None:
    """Why the board cannot hold this job, if it cannot."""
    texts = (("prompt", job.prompt, MAX_PROMPT_CHARS), ("answer", job.answer, MAX_ANSWER_CHARS))
    for name, text, limit in texts:
        if not text.strip():
            return f"the {name} is empty"
        if len(text) > limit:
            return f"the {name} is longer than {limit:,} characters"
        if storable(text, limit) != text:
            return f"the {name} holds a NUL or half of a surrogate pair"
    if job.id and (len(job.id) > MAX_ID_CHARS or not job.id.isprintable()):
        return f"an id is at most {MAX_ID_CHARS} printable characters on one line"
    if job.checker not in CHECKERS:
        return f"the checker must be one of: {', '.join(CHECKERS)}"
    return None


def has_id(job_id: str) -> ColumnElement[bool]:
    """Safe for any text: one that no id can be would be refused by the database's driver."""
    return table.c.id == job_id if job_id.isprintable() else false()


def get(conn: Connection, id: str) -> Job:
    row = conn.execute(select(table).where(has_id(id))).first()
    if row is None:
        raise NotFound(f"There is no job {id!r:.80}. `lamarck jobs ls` lists them.")
    return _job(row)


def listing(
    conn: Connection,
    *,
    split: Split | None = None,
    status: Status | None = None,
    after: str | None = None,
    limit: int | None = None,
) -> list[Listed]:
    """Jobs in the order they were added. To page, pass the last id as `after`."""
    column = table.c
    query = select(column.id, column.split, column.status, column.bounty, column.claims, PREVIEW)
    if split:
        query = query.where(column.split == split)
    if status:
        query = query.where(column.status == status)
    if after:
        last = select(column.number).where(column.id == after).correlate(None)
        query = query.where(column.number > last.scalar_subquery())
    rows = conn.execute(query.order_by(column.number).limit(limit))
    return [Listed(row.id, Split(row.split), Status(row.status), *row[3:]) for row in rows]


def counts(conn: Connection) -> dict[tuple[Split, Status], int]:
    groups = (table.c.split, table.c.status)
    rows = conn.execute(select(*groups, func.count()).group_by(*groups))
    return {(Split(split), Status(status)): count for split, status, count in rows}


def _id_for(prompt: str) -> str:
    # Agents see ids, so the answer must play no part in one.
    return f"job-{hashlib.sha256(prompt.encode()).hexdigest()[:16]}"


def _content(job: NewJob | AnyRow) -> tuple[str, str, str]:
    return job.prompt, job.answer, job.checker


def _job(row: AnyRow) -> Job:
    values = {field.name: getattr(row, field.name) for field in fields(Job)}
    values.update(split=Split(row.split), status=Status(row.status))
    return Job(**values)


def _where_in(conn: Connection, column: Column[str], values: Iterable[str]) -> Iterator[AnyRow]:
    for batch in batched(set(values), 500):
        yield from conn.execute(select(table).where(column.in_(batch)))
