"""What the colony has learnt about mutations, gathered for the next one."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from sqlalchemy import Connection, select

from lamarck.agents import records
from lamarck.agents.records import Agent, Status
from lamarck.genomes.store import Genomes
from lamarck.jobs import board
from lamarck.jobs.records import Split, Verdict
from lamarck.mutation import choosing
from lamarck.mutation.choosing import Record
from lamarck.mutation.crossover import Donor
from lamarck.mutation.mutator import Evidence, Fate
from lamarck.mutation.rewriting import MAX_FAILURES
from lamarck.mutation.settings import Operator
from lamarck.mutation.turning import Trial
from lamarck.population.births import inheritance, merit
from lamarck.population.births.merit import Merit
from lamarck.population.births.order import Order, Refused
from lamarck.population.births.tables import births, mutations
from lamarck.settings.model import Settings
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database

# Older births say little about today's harnesses, and must not slow every birth to come.
RECENT_BIRTHS = 1000
_BEST_DONORS = 3


@dataclass(frozen=True)
class _Found:
    operators: list[Operator]
    records: Mapping[Operator, Record]
    trials: list[Trial]
    failures: list[Verdict]
    donors: list[str]


async def gather(
    db: Database,
    genomes: Genomes,
    redactor: Redactor,
    order: Order,
    source: str | None,
    settings: Settings,
    seed: int,
) -> tuple[Evidence, list[Operator]]:
    """The evidence, and the operators in the order in which to try them."""
    found = await db.read(_find, order, source, settings)

    async def donor(name: str) -> Donor:
        files = (await genomes.head(name)).files
        return Donor(name, await asyncio.to_thread(inheritance.inherited, files, redactor))

    operators = choosing.in_order(found.operators, found.records, Random(seed))
    return Evidence(found.trials, found.failures, found.donors, donor), operators


def operator_records(conn: Connection, merits: Mapping[str, Merit]) -> dict[Operator, Record]:
    """A kept mutation is judged once child and parent each have enough of a record."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    query = select(mutations.c.operator, mutations.c.fate, mutations.c.agent, mutations.c.source)
    for operator, fate, child, source in conn.execute(query):
        counts[operator]["dropped"] += fate in (Fate.FAILED_SELF_TEST, Fate.UNUSABLE)
        if fate == Fate.KEPT:
            counts[operator]["kept"] += 1
            if source and merits[child].proven and merits[source].proven:
                better = merits[child].beats(merits[source])
                counts[operator]["better" if better else "not_better"] += 1
    return {operator: Record(**counts[operator]) for operator in Operator}


def was_born(conn: Connection, behaviour: str) -> bool:
    return conn.scalar(select(births.c.id).filter_by(behaviour=behaviour).limit(1)) is not None


def _find(conn: Connection, order: Order, source: str | None, settings: Settings) -> _Found:
    merits = merit.of_all(conn)
    agent = records.get(conn, source) if source else None
    return _Found(
        operators=_operators(order, agent, settings),
        records=operator_records(conn, merits),
        trials=_trials(conn, agent, merits),
        failures=_work_failures(conn, source) if source else [],
        donors=_donors(agent, merits) if agent else [],
    )


def _operators(order: Order, source: Agent | None, settings: Settings) -> list[Operator]:
    applies = source.auto_apply_patches if source else None
    if applies is None:
        applies = settings.harness.auto_apply_patches
    barred = frozenset() if applies else choosing.CHANGE_THE_HARNESS
    if order.operator in barred:
        raise Refused(
            f"The {order.operator} operator changes the harness, and such edits are held for you "
            "(harness.auto_apply_patches, or `lamarck genome edits`)."
        )
    wanted = [order.operator] if order.operator else choosing.allowed(settings)
    return [operator for operator in wanted if operator not in barred]


def _trials(conn: Connection, source: Agent | None, merits: Mapping[str, Merit]) -> list[Trial]:
    query = select(births.c.agent, births.c.knobs).order_by(births.c.id.desc())
    trials = []
    for name, knobs in conn.execute(query.limit(RECENT_BIRTHS)):
        relative = merits[name]
        # A founder from the template has no family yet, so the whole colony stands in for one.
        related = source is None or relative.agent.lineage == source.lineage
        if relative.tried or relative.agent.status is not Status.DEAD:
            trials.append(Trial(knobs, relative.passed, relative.tried, related))
    return trials


def _work_failures(conn: Connection, name: str) -> list[Verdict]:
    failures = board.attempts(conn, name, passed=False, limit=MAX_FAILURES)
    return [failure for failure in failures if board.get(conn, failure.job).split is Split.WORK]


def _donors(source: Agent, merits: Mapping[str, Merit]) -> list[str]:
    others = [
        other.agent.name
        for other in merit.best_first(merits)
        if other.agent.lineage != source.lineage
        and other.agent.status is Status.ALIVE
        and other.beats(merits[source.name])
    ]
    return others[:_BEST_DONORS]
