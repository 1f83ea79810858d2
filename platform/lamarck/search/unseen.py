"""Sealed jobs for a colony whose generators are all that it has."""

import asyncio
from dataclasses import replace
from itertools import zip_longest

from lamarck.gates import sealed
from lamarck.jobs import adding, catalogue
from lamarck.jobs.generators import generate
from lamarck.jobs.records import Split
from lamarck.settings.model import Settings
from lamarck_ledger.db import Database

# Far enough along each generator that the work jobs, which start at 0, never get there.
_FIRST_POSITION = 2_000_000


async def generate_if_needed(db: Database, settings: Settings) -> int:
    """Returns how many were added: none while any held-out job can still be used."""
    generators, wanted = settings.jobs.generators, settings.search.generated_tasks
    if not generators or not wanted:
        return 0
    offer = await db.read(sealed.offer, settings.gates)
    if offer.jobs or await db.read(sealed.open_gate_jobs):
        return 0
    start = _FIRST_POSITION + len(await db.read(catalogue.of_split, Split.SEALED))
    made = []
    for turn, generator in enumerate(generators):
        share = len(range(turn, wanted, len(generators)))
        made.append(await asyncio.to_thread(generate, generator, start, share))
    # They take turns, because a test that a budget cuts short runs only the first jobs.
    mixed = [job for turn in zip_longest(*made) for job in turn if job]
    # One that repeats a work job is refused here, so none has been seen.
    jobs = [replace(job, split=Split.SEALED) for job in mixed]
    return (await db.write(adding.add, jobs, bounty=None, actor="platform")).added
