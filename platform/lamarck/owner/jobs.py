"""Putting work on the board, and looking at it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from lamarck.jobs import adding, catalogue
from lamarck.jobs.audit import audit
from lamarck.jobs.examiner import Examiner
from lamarck.jobs.fields import BadJob
from lamarck.jobs.fixes import read_fixes, source_of
from lamarck.jobs.folders import Defaults, read_folders
from lamarck.jobs.records import Rejection, Split, Status
from lamarck.jobs.repositories import open_repository
from lamarck.jobs.sources import Columns, Imported, read_jobs
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos
from lamarck_ledger.errors import NotFound


class Quarantined(BaseModel):
    id: str
    reason: str


class AuditReport(BaseModel):
    audited: int
    quarantined: list[Quarantined]


class ImportReport(BaseModel):
    added: int
    rejected: int
    repeated: int
    """Rows that the colony already had."""
    rejections: list[Rejection]
    quarantined: list[Quarantined]
    """Added, but kept from agents and trials, as their checks failed the audit."""


class JobReport(BaseModel, from_attributes=True):
    id: str
    split: Split
    status: Status
    bounty: Nanos | None
    """Null stands for the colony's default."""
    claims: int
    preview: str
    checker: str
    quarantine: str | None


@dataclass(frozen=True)
class JobActions:
    db: Database
    examiner: Examiner

    async def add(
        self,
        data: bytes,
        filename: str,
        *,
        bounty: int | None = None,
        split: Split | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        defaults: Mapping[str, str] | None = None,
    ) -> ImportReport:
        read = await asyncio.to_thread(
            read_jobs, data, filename, columns, split=split, encoding=encoding, defaults=defaults
        )
        return await self._store(read, bounty)

    async def add_folders(
        self, path: Path, defaults: Defaults, *, bounty: int | None = None
    ) -> ImportReport:
        read = await asyncio.to_thread(read_folders, folder_at(path), self.examiner.kits, defaults)
        return await self._store(read, bounty)

    async def add_fixes(
        self, path: Path, defaults: Defaults, *, limit: int, bounty: int | None = None
    ) -> ImportReport:
        repository = await asyncio.to_thread(open_repository, folder_at(path))
        known = await self.db.read(catalogue.splits_of, source_of(repository))
        read = await asyncio.to_thread(
            read_fixes, repository, self.examiner.kits, defaults, limit, known
        )
        return await self._store(read, bounty)

    async def audit(self, ids: Sequence[str] = (), source: str | None = None) -> AuditReport:
        """Of every job that is open or in quarantine, unless some are named."""
        jobs = await self.db.read(catalogue.to_audit, ids, source)
        unsound = await audit(self.db, self.examiner, jobs)
        quarantined = [Quarantined(id=job, reason=reason) for job, reason in unsound.items()]
        return AuditReport(audited=len(jobs), quarantined=quarantined)

    async def listing(
        self,
        split: Split | None = None,
        status: Status | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[JobReport]:
        found = await self.db.read(
            catalogue.listing, split=split, status=status, after=after, limit=limit
        )
        return [JobReport.model_validate(job) for job in found]

    async def counts(self) -> dict[tuple[Split, Status], int]:
        return await self.db.read(catalogue.counts)

    def _without_secrets(self, read: Imported) -> Imported:
        kept = Imported([], list(read.rejected))
        for job in read.jobs:
            try:
                self.examiner.kits.require_no_secret(
                    "it", f"{job.prompt}{job.check}".encode(errors="replace")
                )
            except BadJob as error:
                kept.rejected.append(Rejection(job.line, str(error), None if job.line else job.id))
            else:
                kept.jobs.append(job)
        return kept

    async def _store(self, read: Imported, bounty: int | None) -> ImportReport:
        read = await asyncio.to_thread(self._without_secrets, read)
        stored = await self.db.write(adding.add, read.jobs, bounty=bounty)
        rejections = sorted([*read.rejected, *stored.rejected], key=lambda row: row.line)
        audited = await self.audit(source=read.jobs[0].source) if read.jobs else None
        return ImportReport(
            added=stored.added,
            rejected=len(rejections),
            repeated=stored.repeated,
            rejections=rejections,
            quarantined=audited.quarantined if audited else [],
        )


def folder_at(path: Path) -> Path:
    if not path.is_absolute() or not path.is_dir():
        raise NotFound(f"{path} is not the full path of a folder on the colony's machine.")
    return path.resolve()
