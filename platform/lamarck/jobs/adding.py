"""Putting jobs on the board: each once, and duplicates in one split."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

from sqlalchemy import Column, Connection, insert, select, update

from lamarck.jobs import splits
from lamarck.jobs.checks import Exact, Fields, Numeric
from lamarck.jobs.records import (
    BACKLOG,
    MAX_ANSWER_CHARS,
    MAX_CHECK_CHARS,
    MAX_ID_CHARS,
    MAX_PROMPT_CHARS,
    NOT_AUDITED,
    Added,
    NewJob,
    Rejection,
    Split,
    Status,
)
from lamarck.jobs.tables import AnyRow
from lamarck.jobs.tables import jobs as table
from lamarck_ledger import events
from lamarck_ledger.sql import storable

type _Content = tuple[str, str, str, str | None]


@dataclass(slots=True)
class _Entry:
    job: NewJob
    id: str
    content: _Content
    fingerprint: str


def add(
    conn: Connection, jobs: Sequence[NewJob], *, bounty: int | None, actor: events.Actor = "owner"
) -> Added:
    """Add one source's jobs. A bounty of None means the colony's default at claim time.

    A job whose check could be unsound stays in quarantine until it is audited. A quarantined job
    is replaced by one of the same id, so that the owner can mend it.
    """
    rejected: list[Rejection] = []
    entries: list[_Entry] = []

    def reject(job: NewJob, reason: str) -> None:
        rejected.append(Rejection(job.line, reason, None if job.line else job.id))

    for job in jobs:
        if fault := fault_in(job):
            reject(job, fault)
        else:
            content = (job.prompt, job.answer, job.check.model_dump_json(), job.kit)
            fingerprint = splits.fingerprint(job.prompt + (job.kit or ""))
            entries.append(_Entry(job, job.id or _id_for(job.prompt), content, fingerprint))

    namesakes = list(_where_in(conn, table.c.id, (each.id for each in entries)))
    contents = {row.id: _content(row) for row in namesakes}
    mendable = {row.id: row for row in namesakes if row.status == Status.QUARANTINED}
    twins = [
        *_where_in(conn, table.c.wording, (each.fingerprint for each in entries)),
        *_where_in(conn, table.c.likeness, (each.job.likeness for each in entries)),
    ]
    split_of = {row.fingerprint: Split(row.split) for row in [*namesakes, *twins]}
    torn = _join_duplicates(entries, twins, split_of)
    # Stated splits come before the division, so an unsplit twin follows wherever it stands.
    for entry in entries:
        if stated := mendable[entry.id].split if entry.id in mendable else entry.job.split:
            split_of.setdefault(entry.fingerprint, Split(stated))
    split_of = splits.divide([e.fingerprint for e in entries if not e.job.split]) | split_of

    held = {_content(row) for row in twins if row.status != Status.QUARANTINED}
    rows, mended = [], 0
    for entry in entries:
        job, split = entry.job, split_of[entry.fingerprint]
        if job.split and job.split != split:
            what = "the same prompt or test" if job.likeness else "the same prompt"
            reject(job, f"{what} is already in the {split} split, so it cannot be {job.split}")
        elif entry.fingerprint in torn and contents.get(entry.id) != entry.content:
            reject(job, "its prompt and its tests are those of jobs in different splits")
        elif not job.id and entry.content in held:
            continue
        elif entry.id not in contents:
            contents[entry.id] = entry.content
            rows.append(_row(entry, split, bounty))
        elif mendable.pop(entry.id, None) is not None:
            mended += contents[entry.id] != entry.content
            contents[entry.id] = entry.content
            conn.execute(update(table).filter_by(id=entry.id).values(_row(entry, split, bounty)))
        elif contents[entry.id] != entry.content:
            taken = f"another job already has the id {entry.id!r}"
            reject(job, taken if job.id else "the same prompt is already there with another answer")

    if rows:
        conn.execute(insert(table), rows)
    if added := len(rows) + mended:
        events.record(conn, "jobs.added", actor=actor, facts={"jobs": added})
    rejected.sort(key=lambda rejection: rejection.line)
    return Added(added, rejected, repeated=len(jobs) - added - len(rejected))


def fault_in(job: NewJob) -> str | None:
    """Why the board cannot hold this job, if it cannot."""
    texts = (("prompt", job.prompt, MAX_PROMPT_CHARS), ("answer", job.answer, MAX_ANSWER_CHARS))
    for name, text, limit in texts:
        if not text.strip() and (
            name == "prompt" or isinstance(job.check, Exact | Numeric | Fields)
        ):
            return f"the {name} is empty"
        if len(text) > limit:
            return f"the {name} is longer than {limit:,} characters"
        if storable(text, limit) != text:
            return f"the {name} holds a NUL or half of a surrogate pair"
    if job.id and (len(job.id) > MAX_ID_CHARS or not job.id.isprintable()):
        return f"an id is at most {MAX_ID_CHARS} printable characters on one line"
    try:
        too_long = len(job.check.model_dump_json()) > MAX_CHECK_CHARS
    except ValueError:
        return "its check holds half of a surrogate pair"
    return f"its check is longer than {MAX_CHECK_CHARS:,} characters" if too_long else None


def _join_duplicates(
    entries: list[_Entry], twins: list[AnyRow], split_of: dict[str, Split]
) -> set[str]:
    """Gives one fingerprint to all that a prompt or a likeness links, however indirectly.

    Returns those that would link stored jobs of different splits.
    """
    links: dict[str, set[str]] = {}
    alike = [(key, row.likeness) for row in twins for key in (row.fingerprint, row.wording)]
    for fingerprint, likeness in alike + [(e.fingerprint, e.job.likeness) for e in entries]:
        if likeness:
            links.setdefault(fingerprint, set()).add(f"~{likeness}")
            links.setdefault(f"~{likeness}", set()).add(fingerprint)
    leader_of: dict[str, str] = {}
    torn = set()
    for start in links:
        group, waiting = set(), [start] * (start not in leader_of)
        while waiting:
            group.add(key := waiting.pop())
            waiting += links[key] - group
        stored = {key for key in group if key in split_of}
        leader_of |= dict.fromkeys(group, min(stored or group, default=start))
        if len({split_of[key] for key in stored}) > 1:
            torn.add(min(stored))
    for entry in entries:
        entry.fingerprint = leader_of.get(entry.fingerprint, entry.fingerprint)
    return torn


def _row(entry: _Entry, split: Split, bounty: int | None) -> dict[str, object]:
    job = entry.job
    sound = isinstance(job.check, Exact) or job.source.startswith(BACKLOG)
    return {
        "id": entry.id,
        "fingerprint": entry.fingerprint,
        "wording": splits.fingerprint(job.prompt + (job.kit or "")),
        "likeness": job.likeness,
        "split": split,
        "status": Status.OPEN if sound else Status.QUARANTINED,
        "quarantine": None if sound else NOT_AUDITED,
        "bounty": bounty if job.bounty is None else job.bounty,
        "source": job.source,
        "checker": job.check.kind,
        "has_files": job.has_files,
        "position": job.position,
    } | dict(zip(("prompt", "answer", "spec", "kit"), entry.content, strict=True))


def _id_for(prompt: str) -> str:
    # Agents see ids, so the answer must play no part in one.
    return f"job-{hashlib.sha256(prompt.encode()).hexdigest()[:16]}"


def _content(row: AnyRow) -> _Content:
    return row.prompt, row.answer, row.spec, row.kit


def _where_in(
    conn: Connection, column: Column[str], values: Iterable[str | None]
) -> Iterator[AnyRow]:
    for batch in batched(set(values) - {None}, 500):
        yield from conn.execute(select(table).where(column.in_(batch)))
