from typing import Annotated

from fastapi import APIRouter, Query, Request

from lamarck.jobs.records import Split, Status
from lamarck.jobs.sources import Columns
from lamarck.owner.jobs import ImportReport, JobActions, JobReport
from lamarck_ledger.dollars import Dollars

_RAW_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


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
        )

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
