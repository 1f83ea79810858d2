from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Response

from lamarck.console.view import Pages, Tab, Tick, View, download
from lamarck.owner.background_run import BackgroundRun
from lamarck.owner.checkup import Check, CheckupActions
from lamarck.owner.results import ResultActions
from lamarck.owner.running import RunPlan
from lamarck_ledger.errors import NotFound

MAX_MINUTES = 10_000_000


def pages(background: BackgroundRun, results: ResultActions, checkup: CheckupActions) -> Pages:
    router = APIRouter(prefix="/run")
    checks: list[Check] = []

    @router.get("")
    async def show(view: View) -> Response:
        proof = None
        with suppress(NotFound):
            proof = await results.report()
        # A copy, as the run goes on while a thread renders the page.
        run = background.latest and replace(background.latest, lines=background.latest.lines.copy())
        return await view.page("run.html", run=run, proof=proof, checks=checks.copy())

    @router.post("")
    async def start(
        view: View,
        episodes: Annotated[int | None, Form(ge=1)] = None,
        minutes: Annotated[float | None, Form(gt=0, le=MAX_MINUTES)] = None,
        prove: Tick = False,
    ) -> Response:
        background.start(RunPlan(episodes, minutes, prove))
        checks.clear()
        return view.done("The run goes on if you leave this page.")

    @router.post("/end")
    async def end(view: View) -> Response:
        await background.end()
        return view.done("The run has ended.")

    @router.post("/check")
    async def check(view: View) -> Response:
        checks[:] = await checkup.examine()
        return view.done("Checked.")

    @router.get("/report")
    async def report() -> Response:
        return download("report.html", [await results.report_page()])

    return Pages(router, [Tab("Run", "/run", "Manage")])
