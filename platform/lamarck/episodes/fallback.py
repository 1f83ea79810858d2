"""Picks the first harness that stands: current, last good, reference (promise P7)."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from lamarck.agents import inbox
from lamarck.episodes import verdicts
from lamarck.episodes.log import Source
from lamarck.episodes.verdicts import Verdict
from lamarck.genomes import layout, versions
from lamarck.genomes.store import Genome, Genomes
from lamarck.genomes.template import reference_harness
from lamarck.genomes.versions import Change, Draft
from lamarck_boot.tree import Tree
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database

_NAMES = {Source.CURRENT: "current", Source.LAST_GOOD: "last good", Source.REFERENCE: "reference"}


@dataclass(frozen=True)
class Choice:
    source: Source
    genome: Genome  # With the chosen harness in harness/.


async def choose_harness(
    db: Database, genomes: Genomes, agent: str, test: Callable[[Tree], Awaitable[Verdict]]
) -> Choice:
    head = await genomes.head(agent)
    candidates = {Source.CURRENT: layout.inside(head.files, layout.HARNESS)}
    last_good = layout.inside(head.files, layout.LAST_GOOD)
    if last_good and last_good != candidates[Source.CURRENT]:
        candidates[Source.LAST_GOOD] = last_good
    candidates[Source.REFERENCE] = reference_harness()

    fallen: dict[Source, Verdict] = {}
    for source, harness in candidates.items():
        files = layout.with_folder(head.files, layout.HARNESS, harness)
        if harness == reference_harness():
            break
        harness_hash = layout.fingerprint(harness)
        verdict = await db.read(verdicts.get, agent, harness_hash)
        if verdict is None:
            verdict = await test(files)
            await db.write(verdicts.put, agent, harness_hash, verdict)
        if verdict.stands:
            break
        fallen[source] = verdict
    if not fallen:
        return Choice(source, head)

    if source is Source.REFERENCE:
        files = layout.without(files, layout.LAST_GOOD)
    summary = f"Fall back to the {_NAMES[source]} harness"
    draft = await genomes.draft(
        agent, files, parent=head.commit, kind=Change.FALLBACK, summary=summary
    )
    await db.write(_record_fallback, draft, source, fallen, head.commit)
    await genomes.publish(draft)
    return Choice(source, Genome(draft.commit, files))


def _record_fallback(
    conn: Connection, draft: Draft, source: Source, fallen: dict[Source, Verdict], broken: str
) -> None:
    versions.add(conn, draft)
    agent, cause = draft.agent, fallen[Source.CURRENT].cause
    told = "".join(
        f"Your {_NAMES[which]} harness was set aside: {verdict.cause}.\n{verdict.traceback}\n"
        for which, verdict in fallen.items()
    )
    inbox.post(conn, agent, "fallback", f"{told}harness/ now holds the {_NAMES[source]} harness.")
    facts = {"to": source, "cause": cause, "broken_version": broken}
    events.record(conn, "harness.fallback", actor="platform", agent=agent, facts=facts)
    flags.raise_flag(
        conn,
        "fallback",
        f"{agent} fell back to the {_NAMES[source]} harness. Its own was set aside: {cause}.",
        agent=agent,
        key=f"fallback:{agent}",
        facts=facts,
        text=fallen[Source.CURRENT].traceback,
    )
