from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from lamarck.api.bodies import Body, Text
from lamarck.jobs.folders import Defaults
from lamarck.jobs.records import Split, Status
from lamarck.jobs.sources import Columns
from lamarck.owner.backlogs import BacklogActions, BacklogReport, Survey
from lamarck.owner.escalation import Escalation, EscalationReport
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


class Fixes(Folder):
    limit: int = Field(50, ge=1, le=5000)


class BacklogFile(Body):
    path: Text
    bounty: Dollars | None = None


class Ladder(Body):
    agent: Text
    models: list[Text] = Field([], max_length=100)
    jobs: list[Text] = Field([], max_length=200_000)
    tries: int = Field(2, ge=1, le=20)
    limit: int | None = Field(None, ge=1)


class Audit(Body):
    ids: list[Text] = Field([], max_length=1000)


def routes(jobs: JobActions, backlogs: BacklogActions) -> APIRouter:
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

    @router.post("/jobs/fixes")
    async def add_fixes(body: Fixes) -> ImportReport:
        """`path` is a git repository on the colony's machine."""
        path = Path(body.path)
        return await jobs.add_fixes(path, body.defaults, limit=body.limit, bounty=body.bounty)

    @router.post("/backlogs")
    async def follow_backlog(body: BacklogFile) -> ImportReport:
        return await backlogs.follow(Path(body.path), body.bounty)

    @router.post("/backlogs/forget", status_code=204)
    async def forget_backlog(body: BacklogFile) -> None:
        await backlogs.forget(Path(body.path))

    @router.post("/backlogs/survey")
    async def survey_repository(body: Folder) -> Survey:
        return await backlogs.survey(Path(body.path), body.defaults)

    @router.get("/backlogs")
    async def list_backlogs() -> list[BacklogReport]:
        return await backlogs.reports()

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


def escalation_routes(escalation: Escalation) -> APIRouter:
    router = APIRouter(tags=["jobs"])

    @router.post("/jobs/escalate")
    async def escalate(body: Ladder) -> EscalationReport:
        return await escalation.run(body.agent, body.models, body.jobs, body.tries, body.limit)

    return router
