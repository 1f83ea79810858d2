"""Looking jobs up, for the owner. Nothing here is for an agent's eyes."""

from collections.abc import Collection, Mapping
from dataclasses import fields

from sqlalchemy import ColumnElement, Connection, bindparam, false, func, select, update

from lamarck.jobs.checks import CHECK
from lamarck.jobs.records import BACKLOG, NOT_AUDITED, Job, Listed, Split, Status
from lamarck.jobs.tables import AnyRow
from lamarck.jobs.tables import jobs as table
from lamarck_ledger.errors import NotFound
from lamarck_ledger.sql import storable

PREVIEW = func.substr(table.c.prompt, 1, 200)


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
    query = query.add_columns(column.checker, column.quarantine)
    if split:
        query = query.where(column.split == split)
    if status:
        query = query.where(column.status == status)
    if after:
        last = select(column.number).where(column.id == after).correlate(None)
        query = query.where(column.number > last.scalar_subquery())
    rows = conn.execute(query.order_by(column.number).limit(limit))
    return [Listed(id, Split(split), Status(status), *rest) for id, split, status, *rest in rows]


def counts(conn: Connection) -> dict[tuple[Split, Status], int]:
    groups = (table.c.split, table.c.status)
    rows = conn.execute(select(*groups, func.count()).group_by(*groups))
    return {(Split(split), Status(status)): count for split, status, count in rows}


def of_split(conn: Connection, split: Split) -> list[Job]:
    """The jobs that are fit to measure an agent by."""
    query = select(table).where(table.c.split == split, table.c.status != Status.QUARANTINED)
    query = query.where(~table.c.source.startswith(BACKLOG)).order_by(table.c.number)
    return [_job(row) for row in conn.execute(query)]


def splits_of(conn: Connection, source: str) -> dict[str, Split]:
    rows = conn.execute(select(table.c.id, table.c.split).filter_by(source=source))
    return {job: Split(split) for job, split in rows}


def to_audit(conn: Connection, ids: Collection[str] | None, source: str | None) -> list[Job]:
    """With a source, only its jobs that await their first audit."""
    query = select(table).where(table.c.status.in_([Status.OPEN, Status.QUARANTINED]))
    query = query.where(~table.c.source.startswith(BACKLOG))
    if source is not None:
        query = query.filter_by(source=source, quarantine=NOT_AUDITED)
    if ids:
        query = query.where(table.c.id.in_([get(conn, each).id for each in ids]))
    return [_job(row) for row in conn.execute(query.order_by(table.c.number))]


def record_audits(conn: Connection, faults: Mapping[str, str | None]) -> None:
    """A job that was claimed meanwhile is left to its attempt."""
    idle = (table.c.status == Status.OPEN) | (table.c.status == Status.QUARANTINED)
    conn.execute(
        update(table).where(table.c.id == bindparam("job"), idle),
        [
            {"job": job, "status": Status.QUARANTINED if fault else Status.OPEN}
            | {"quarantine": fault and storable(fault, 2000)}
            for job, fault in faults.items()
        ],
    )


def withdraw(conn: Connection, job_id: str) -> bool:
    """False when an agent is working on it, or has solved it."""
    idle = table.c.status.not_in([Status.CLAIMED, Status.SOLVED])
    taken = update(table).where(table.c.id == job_id, idle).values(status=Status.WITHDRAWN)
    return conn.execute(taken).rowcount == 1


def _job(row: AnyRow) -> Job:
    known = {"split": Split(row.split), "status": Status(row.status)}
    values = {**row._mapping, **known, "check": CHECK.validate_json(row.spec)}
    return Job(**{field.name: values[field.name] for field in fields(Job)})
