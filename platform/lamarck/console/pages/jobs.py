from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from lamarck.console.view import PAGE_ROWS, Filter, MaybeAmount, Pages, Tab, View
from lamarck.jobs.fields import KINDS
from lamarck.jobs.records import Split, Status
from lamarck.owner.backlogs import BacklogActions
from lamarck.owner.jobs import JobActions
from lamarck_ledger.errors import LamarckError


def pages(jobs: JobActions, backlogs: BacklogActions) -> Pages:
    router = APIRouter()

    @router.get("/jobs")
    async def board(
        view: View, split: Filter = None, status: Filter = None, after: Filter = None
    ) -> Response:
        by_split, by_status = Counter[Split](), Counter[Status]()
        for (its_split, its_status), count in (await jobs.counts()).items():
            by_split[its_split] += count
            by_status[its_status] += count
        rows = await jobs.listing(
            Split(split) if split and split in Split else None,
            Status(status) if status and status in Status else None,
            after,
            PAGE_ROWS,
        )
        return await view.page(
            "jobs.html",
            rows=rows,
            by_split=by_split,
            by_status=by_status,
            backlogs=await backlogs.reports(),
            choices={"split": list(Split), "status": list(Status), "checker": KINDS},
        )

    @router.post("/jobs/add")
    async def add(
        view: View,
        file: UploadFile,
        checker: Annotated[str, Form()] = "",
        bounty: MaybeAmount = None,
    ) -> Response:
        data, name = await file.read(), file.filename or "jobs"
        report = await jobs.add(data, name, bounty=bounty, defaults={"checker": checker})
        said = f"Added {report.added}, {len(report.quarantined)} of them to quarantine."
        if report.rejections:
            first = report.rejections[0]
            raise LamarckError(
                f"{said} Rejected {report.rejected}, the first on line {first.line}: "
                f"{first.reason}. Mend the file and add it again."
            )
        return view.done(said)

    @router.post("/jobs/audit")
    async def audit(view: View) -> Response:
        report = await jobs.audit()
        return view.done(f"Audited {report.audited}, quarantined {len(report.quarantined)}.")

    return Pages(router, [Tab("Jobs", "/jobs")])
