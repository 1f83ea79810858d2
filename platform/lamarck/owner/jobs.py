"""Putting work on the board, and looking at it."""

import asyncio
from dataclasses import dataclass

from pydantic import BaseModel

from lamarck.jobs import catalogue
from lamarck.jobs.records import Rejection, Split, Status
from lamarck.jobs.sources import Columns, read_jobs
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos


class ImportReport(BaseModel):
    added: int
    rejected: int
    repeated: int
    """Rows that the colony already had."""
    rejections: list[Rejection]


class JobReport(BaseModel, from_attributes=True):
    id: str
    split: Split
    status: Status
    bounty: Nanos | None
    """Null stands for the colony's default."""
    claims: int
    preview: str


@dataclass(frozen=True)
class JobActions:
    db: Database

    async def add(
        self,
        data: bytes,
        filename: str,
        *,
        bounty: int | None = None,
        split: Split | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
    ) -> ImportReport:
        read = await asyncio.to_thread(
            read_jobs, data, filename, columns, split=split, encoding=encoding
        )
        stored = await self.db.write(catalogue.add, read.jobs, bounty=bounty)
        rejections = sorted([*read.rejected, *stored.rejected], key=lambda row: row.line)
        return ImportReport(
            added=stored.added,
            rejected=len(rejections),
            repeated=stored.repeated,
            rejections=rejections,
        )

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
