"""Seeded sources of work jobs that keep the board filled, and resume where they left off."""

import asyncio
import hashlib
import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from sqlalchemy import Connection, delete, func, insert, select

from lamarck.jobs import adding
from lamarck.jobs.records import NewJob, Split
from lamarck.jobs.settings import GeneratorSettings, JobsSettings
from lamarck.jobs.tables import job_generators, jobs
from lamarck_ledger import flags
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

MAX_REPEATS = 1000


class GeneratorFailed(LamarckError):
    """A generator could not make tasks."""


@dataclass(frozen=True)
class _Cursor:
    position: int = 0
    repeats: int = 0


@dataclass(frozen=True)
class _Batch:
    generator: GeneratorSettings
    start: _Cursor
    jobs: list[NewJob]


async def refill(db: Database, settings: JobsSettings) -> int:
    """Top up each generator's untried jobs, and return how many were added.

    A generator that fails raises GeneratorFailed, after the others have been served.
    """
    batches, failures = [], []
    for generator in settings.generators:
        cursor, wanted = await db.read(_shortfall, generator)
        if wanted > 0:
            try:
                made = await asyncio.to_thread(generate, generator, cursor.position, wanted)
                batches.append(_Batch(generator, cursor, made))
            except GeneratorFailed as failure:
                failures.append(failure)
    added = await db.write(_store, batches) if batches else 0
    if failures:
        raise failures[0]
    return added


def generate(generator: GeneratorSettings, start: int, count: int) -> list[NewJob]:
    """The generator's tasks from position `start`. Blocks, for seconds on first use."""
    tasks = _KINDS[generator.kind](generator, range(start, start + count))
    source = _source(generator)
    return [
        NewJob(prompt, answer, split=Split.WORK, bounty=generator.bounty, source=source)
        for prompt, answer in tasks
    ]


def _reasoning_gym(generator: GeneratorSettings, positions: range) -> list[tuple[str, str]]:
    # One of its dependencies warns when it is first compiled, which an owner cannot act on.
    warnings.filterwarnings("ignore", category=SyntaxWarning, module=".*cellpylib")
    try:
        import reasoning_gym
    except ImportError as error:
        raise GeneratorFailed(
            "The reasoning-gym generator needs the demo extra. "
            "In Lamarck's checkout, run scripts/setup or: pip install '.[demo]'"
        ) from error

    # It seeds each task with seed + position, so seeds 1 and 2 would share all tasks but one.
    seed = int.from_bytes(hashlib.sha256(str(generator.seed).encode()).digest()[:4]) >> 1
    try:
        dataset = reasoning_gym.create_dataset(
            generator.dataset, seed=seed, size=positions.stop, **generator.options
        )
        entries = [dataset[position] for position in positions]
    except Exception as error:  # Its datasets refuse options with every kind of exception.
        raise GeneratorFailed(
            f"reasoning-gym cannot make {generator.dataset!r}: {error}. "
            "Check jobs.generators in lamarck.yaml."
        ) from error
    if not all(isinstance(entry["answer"], str) for entry in entries):
        raise GeneratorFailed(
            f"reasoning-gym's {generator.dataset!r} has no single right answer to compare with. "
            "Choose another dataset in jobs.generators."
        )
    return [(entry["question"], entry["answer"]) for entry in entries]


_KINDS: Mapping[str, Callable[[GeneratorSettings, range], list[tuple[str, str]]]] = {
    "reasoning-gym": _reasoning_gym
}


def _source(generator: GeneratorSettings) -> str:
    """Names the sequence of tasks: other options or another seed start a new one."""
    recipe = json.dumps([generator.seed, generator.options], sort_keys=True)
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:8]
    return f"{generator.kind}/{generator.dataset}/{digest}"


def _cursor(conn: Connection, source: str) -> _Cursor:
    row = conn.execute(select(job_generators).where(job_generators.c.source == source)).first()
    return _Cursor(row.position, row.repeats) if row else _Cursor()


def _shortfall(conn: Connection, generator: GeneratorSettings) -> tuple[_Cursor, int]:
    source = _source(generator)
    cursor = _cursor(conn, source)
    if cursor.repeats >= MAX_REPEATS:
        return cursor, 0
    return cursor, generator.fresh - _untried(conn, source)


def _untried(conn: Connection, source: str) -> int:
    query = (
        select(func.count()).select_from(jobs).filter_by(source=source, claims=0, split=Split.WORK)
    )
    return conn.execute(query).scalar_one()


def _store(conn: Connection, batches: list[_Batch]) -> int:
    # A batch whose cursor has moved on was stored by another refill.
    batches = [each for each in batches if _cursor(conn, _source(each.generator)) == each.start]
    # Generators take turns, so that the head of the board is a mix of them all.
    turns = zip_longest(*(batch.jobs for batch in batches))
    made = [job for turn in turns for job in turn if job]
    before = [_untried(conn, _source(batch.generator)) for batch in batches]
    added = adding.add(conn, made, bounty=None, actor="platform").added
    for batch, untried_before in zip(batches, before, strict=True):
        _advance(conn, batch, untried_before)
    return added


def _advance(conn: Connection, batch: _Batch, untried_before: int) -> None:
    source = _source(batch.generator)
    position = batch.start.position + len(batch.jobs)
    nothing_new = _untried(conn, source) == untried_before
    repeats = batch.start.repeats + len(batch.jobs) if nothing_new else 0
    conn.execute(delete(job_generators).where(job_generators.c.source == source))
    conn.execute(insert(job_generators).values(source=source, position=position, repeats=repeats))
    if repeats >= MAX_REPEATS:
        summary = f"{source} has run out of new tasks. Widen its options in jobs.generators."
        flags.raise_flag(conn, "generator_exhausted", summary, key=f"generator:{source}")
