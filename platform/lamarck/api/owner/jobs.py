from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from lamarck.api.bodies import Body, Text
from lamarck.jobs.folders import Defaults
from lamarck.jobs.records import Split, Status
from lamarck.jobs.sources import Columns
from lamarck.owner.jobs import AuditReport, ImportReport, JobActions, JobReport
from lamarck_ledger.dollars import Dollars

_RAW_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class Folder(Body):
    path: Text
    bounty: Dollars | None = None
    split: Split | None = None
    command: Text | None = None
    install: Text | None = None

    @property
    def defaults(self) -> Defaults:
        return Defaults(self.command, self.install, self.split)


class Audit(Body):
    ids: list[Text] = Field([], max_length=1000)


def routes(jobs: JobActions) -> APIRouter:
    router = APIRouter(tags=["jobs"])

    @router.post("/jobs", openapi_extra=_RAW_FILE)
    async def add_jobs(
        request: Request,
        filename: str,
        bounty: Dollars | None = None,
        split: Split | None = None,
        encoding: str | None = None,
        prompt_column: str = "prompt",
        answer_column: str = "answer",
        id_column: str | None = None,
        split_column: str | None = None,
        checker: str = "",
        tolerance: str = "",
        rubric: str = "",
    ) -> ImportReport:
        """The body is a JSON Lines or CSV file."""
        columns = Columns(prompt_column, answer_column, id_column, split_column)
        return await jobs.add(
            await request.body(),
            filename,
            bounty=bounty,
            split=split,
            columns=columns,
            encoding=encoding,
            defaults={"checker": checker, "tolerance": tolerance, "rubric": rubric},
        )

    @router.post("/jobs/folders")
    async def add_folders(body: Folder) -> ImportReport:
        """`path` is on the colony's machine: a job's folder, or one that holds several."""
        return await jobs.add_folders(Path(body.path), body.defaults, bounty=body.bounty)

    @router.post("/jobs/audit")
    async def audit_jobs(body: Audit) -> AuditReport:
        return await jobs.audit(body.ids)

    @router.get("/jobs")
    async def list_jobs(
        split: Split | None = None,
        status: Status | None = None,
        after: str | None = None,
        limit: Annotated[int | None, Query(ge=1, le=1_000_000)] = None,
    ) -> list[JobReport]:
        """In the order they were added. For the next page, pass the last id as `after`."""
        return await jobs.listing(split, status, after, limit)

    return router
