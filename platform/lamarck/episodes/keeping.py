"""Stores what an episode leaves behind: its genome, and what it showed about its harness."""

import asyncio
import json
from dataclasses import dataclass

from sqlalchemy import Connection

from lamarck.agents import inbox
from lamarck.episodes import log, verdicts
from lamarck.episodes.log import Episode, Result, Source
from lamarck.episodes.selftest import failure
from lamarck.genomes import custody, layout, versions
from lamarck.genomes.store import Genome, Genomes
from lamarck.genomes.versions import Change, Draft
from lamarck.sandbox.spec import Outcome
from lamarck_boot.tree import Tree
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text

_MAX_NOTICES = 40


@dataclass(frozen=True)
class Remains:
    episode: Episode
    outcome: Outcome
    before: Genome
    private: Tree
    auto_apply: bool


async def keep(db: Database, genomes: Genomes, redactor: Redactor, remains: Remains) -> None:
    episode, before = remains.episode, remains.before
    sent = layout.with_folder(before.files, layout.PRIVATE, remains.private)
    returned = sent if remains.outcome.genome is None else remains.outcome.genome
    kept = await asyncio.to_thread(custody.keep, sent, returned, redactor)
    files = _with_history(kept.genome, episode)

    ran = layout.inside(before.files, layout.HARNESS)
    edited = layout.inside(files, layout.HARNESS)
    if episode.status is Result.OK:
        files = layout.with_folder(files, layout.LAST_GOOD, ran)
    held = edited != ran and not remains.auto_apply
    installed = layout.with_folder(files, layout.HARNESS, ran) if held else files

    async def draft(tree: Tree, parent: str, kind: Change, summary: str) -> Draft:
        return await genomes.draft(
            episode.agent, tree, parent=parent, kind=kind, summary=summary, episode=episode.id
        )

    if edited != ran and not held:
        drafts = [
            await draft(files, before.commit, Change.EDIT, f"Edit the harness in {episode.id}")
        ]
    else:
        drafts = [await draft(installed, before.commit, Change.EPISODE, f"Episode {episode.id}")]
    if held:
        drafts.append(
            await draft(
                files, drafts[0].commit, Change.PROPOSAL, f"Propose an edit in {episode.id}"
            )
        )

    if (private := layout.inside(files, layout.PRIVATE)) != remains.private:
        await asyncio.to_thread(genomes.private.save, episode.agent, private)
    await db.write(_record, remains, drafts, [*remains.outcome.dropped, *kept.notices])
    for stored in drafts:
        await genomes.publish(stored)


def _with_history(genome: Tree, episode: Episode) -> Tree:
    entry = {
        "episode": episode.id,
        "status": episode.status,
        "harness": episode.harness,
        "job": episode.job,
        "passed": episode.passed,
        "cost": to_text(episode.cost),
        "earned": to_text(episode.earned),
    }
    work = f", job {'passed' if episode.passed else 'not passed'}" if episode.job else ""
    genome = layout.appended(genome, "HISTORY.md", f"- {episode.id}: {episode.status}{work}\n")
    genome = layout.appended(genome, "history.jsonl", json.dumps(entry) + "\n")
    return custody.with_recent_history(genome)


def _set_aside(conn: Connection, remains: Remains, installed: Draft) -> None:
    """The harness that failed. An edit that it left may be the cure, and gets one try.

    With more, a harness that touches its own files and then crashes would never be swapped out.
    """
    episode = remains.episode
    verdict = failure(f"failed in episode {episode.id}", remains.outcome)
    verdicts.put(conn, episode.agent, episode.harness_hash, verdict)
    earlier = log.recent(conn, episode.agent, 1, before=episode.number)
    tried = episode.harness is Source.CURRENT and any(e.harness_failed for e in earlier)
    if tried and installed.kind is Change.EDIT:
        verdicts.put(conn, episode.agent, installed.harness_hash, verdict)


def _record(conn: Connection, remains: Remains, drafts: list[Draft], notices: list[str]) -> None:
    episode, agent = remains.episode, remains.episode.agent
    if episode.harness_failed:
        _set_aside(conn, remains, drafts[0])
    if notices:
        more = [f"and {len(notices) - _MAX_NOTICES} more"] * (len(notices) > _MAX_NOTICES)
        lines = [f"Not kept as you left it in {episode.id}:", *notices[:_MAX_NOTICES], *more]
        inbox.post(conn, agent, "dropped", "\n".join(lines))
    for draft in drafts:
        versions.add(conn, draft)
        if draft.kind is Change.EPISODE:
            continue
        facts = {"version": draft.commit}
        kind = "harness.edited" if draft.kind is Change.EDIT else "harness.proposed"
        reason = episode.edit_reason
        events.record(
            conn, kind, actor="agent", agent=agent, run=episode.id, facts=facts, text=reason
        )
        if draft.kind is Change.PROPOSAL:
            inbox.post(conn, agent, "proposal", "Your change to harness/ waits for the owner.")
            summary = f"{agent} proposes an edit. `lamarck genome approve {agent}` installs it."
            flags.raise_flag(
                conn,
                "proposal",
                summary,
                agent=agent,
                key=f"proposal:{agent}",
                facts=facts,
                text=reason,
            )
