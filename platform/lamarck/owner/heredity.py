"""What changed in a genome, who changed it, and whether it helped."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import Connection, case, func, select

from lamarck.agents import records
from lamarck.episodes.log import episodes
from lamarck.genomes import comparing, layout, versions
from lamarck.genomes.comparing import FileDiff, Span
from lamarck.genomes.versions import Change
from lamarck.owner.genomes import GenomeActions, VersionReport
from lamarck.owner.helper import Helper, TookTooLong
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos
from lamarck_ledger.sql import total

_WORK_SECONDS = 5
_EDITS = (Change.BIRTH, Change.EDIT, Change.PROPOSAL, Change.FALLBACK, Change.OWNER)


class Record(BaseModel):
    """How an agent did in the episodes that it ran on one harness."""

    episodes: int
    passed: int
    tried: int
    cost: Nanos


class EditReport(VersionReport):
    before: Record | None
    """On the harness that this version replaced; for a birth, the parent's. Null if none did."""
    after: Record


@dataclass(frozen=True)
class Comparison:
    files: list[FileDiff]
    left_out: int


def _record(conn: Connection, agent: str, harness_hash: str) -> Record:
    ran = episodes.c
    query = select(
        func.count(), func.count(case((ran.passed, 1))), func.count(ran.passed), total(ran.cost)
    ).where(ran.agent == agent, ran.harness_hash == harness_hash, ran.ended_at.is_not(None))
    count, passed, tried, cost = conn.execute(query).one()
    return Record(episodes=count, passed=passed, tried=tried, cost=cost)


def _scored(conn: Connection, version: VersionReport) -> EditReport:
    holder = version.agent
    if version.kind is Change.BIRTH:
        holder = records.get(conn, holder).parent or holder
    installed = [kind for kind in Change if kind is not Change.PROPOSAL]
    earlier = versions.history(conn, holder, *installed, limit=1, before=version.number)
    return EditReport(
        **vars(version),
        before=_record(conn, holder, earlier[0].harness_hash) if earlier else None,
        after=_record(conn, version.agent, version.harness_hash),
    )


@dataclass(frozen=True)
class HeredityReports:
    db: Database
    genomes: GenomeActions
    repository: Path
    helper: Helper

    async def edits(
        self, name: str, *, limit: int, before: int | None = None, every_version: bool = False
    ) -> list[EditReport]:
        """Newest first. Versions that only add to notes and history are left out unless asked."""
        kinds = () if every_version else _EDITS
        found = await self.genomes.history(name, *kinds, limit=limit, before=before)
        return await self.db.read(lambda conn: [_scored(conn, version) for version in found])

    async def blame(self, name: str, path: str, version: str | None = None) -> list[Span]:
        """Which ancestor, in which version, brought in each line."""
        commit = (await self.genomes.at(name, version)).commit
        await self.genomes.file(name, path, commit)
        try:
            return await self.helper.run(
                _WORK_SECONDS, comparing.blame, self.repository, commit, path
            )
        except TookTooLong:
            raise TookTooLong(
                "This file's history is too long to trace here. "
                f"Use `git blame {commit[:10]}` in {self.repository}."
            ) from None

    async def compare(self, name: str, against: str, version: str | None = None) -> Comparison:
        """The harness comes first. Its last good copy would only repeat it, and is left out."""
        genome = await self.genomes.at(name, version)
        old, new = await self.genomes.baseline(name, genome, against), genome.files
        paths = sorted(
            (
                path
                for path in {*old, *new}
                if old.get(path) != new.get(path) and not path.startswith(layout.LAST_GOOD)
            ),
            key=lambda path: (not path.startswith(layout.HARNESS), path in layout.HISTORIES, path),
        )
        pairs = [
            (path, old[path].data if path in old else None, new[path].data if path in new else None)
            for path in paths[: comparing.MAX_FILES]
        ]
        try:
            files = await self.helper.run(_WORK_SECONDS, comparing.compare, pairs) if pairs else []
        except TookTooLong:
            raise TookTooLong(
                f"These versions differ too much to show here. Use `lamarck genome diff {name}`."
            ) from None
        return Comparison(files, len(paths) - len(pairs))
