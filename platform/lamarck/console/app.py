"""Janus: gathers the pages behind the door, and words their failures."""

from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from lamarck.console.door import HEADERS, Door, turned_away
from lamarck.console.pacing import Pacing
from lamarck.console.view import Frame, Pages, Visit
from lamarck.folder import ColonyFolder
from lamarck.owner.access import AccessActions
from lamarck.owner.colony import ColonyActions
from lamarck.owner.harmless import harmless
from lamarck_ledger.errors import Conflict, LamarckError, NotFound


def console_app(
    folder: ColonyFolder,
    access: AccessActions,
    colony: ColonyActions,
    clock: Callable[[], float],
    everything: Sequence[Pages],
) -> FastAPI:
    app = FastAPI(openapi_url=None)
    tabs = [tab for pages in everything for tab in pages.tabs]
    app.state.frame = Frame(folder.root.name, colony, clock, tabs)
    app.add_middleware(Pacing, commits=lambda: colony.db.commits)
    app.add_middleware(Door, access=access, colony_id=folder.colony_id())
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for pages in everything:
        app.include_router(pages.router)
    _explain_errors(app)
    return app


async def _failure(request: Request, status: int, message: str) -> Response:
    title = HTTPStatus(status).phrase.capitalize()
    if request.method != "GET":
        return JSONResponse({"message": harmless(message)}, status)
    if not hasattr(request.state, "session"):
        return turned_away(request, status, title, message)
    page = await Visit(request).page("failure.html", title=title, message=message)
    page.status_code = status
    return page


def _explain_errors(app: FastAPI) -> None:
    @app.exception_handler(LamarckError)
    async def expected(request: Request, error: LamarckError) -> Response:
        status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 400
        return await _failure(request, status, str(error))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        message = "There is no such page." if error.status_code == 404 else error.detail
        return await _failure(request, error.status_code, message)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        return await _failure(request, 422, f"{str(problem['loc'][1]).capitalize()}: {cause}.")

    @app.exception_handler(Exception)
    async def fault(request: Request, _: Exception) -> Response:
        advice = "The platform failed. The details are in `.lamarck/lamarck.log`."
        response = turned_away(request, 500, "Something broke", advice)
        # Faults are answered outside the door.
        response.headers.update(HEADERS)
        return response
