"""Every failure leaves as {"error": {"message": ...}}."""

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from lamarck_gateway.gatekeeper import Denied
from lamarck_ledger.errors import Conflict, LamarckError, NotFound

log = structlog.get_logger()


def status_of(error: LamarckError) -> int:
    if isinstance(error, Denied):
        return error.status
    return 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 400


def refusal(status: int, message: str) -> JSONResponse:
    readable = message.encode(errors="replace").decode()
    return JSONResponse({"error": {"message": readable}}, status)


def explain_errors(app: FastAPI, *, show_faults: bool) -> None:
    """`show_faults` tells the caller what went wrong inside, which only the owner should learn."""

    @app.exception_handler(LamarckError)
    async def expected(_: Request, error: LamarckError) -> JSONResponse:
        return refusal(status_of(error), str(error))

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> JSONResponse:
        return refusal(error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        problems = (
            f"{'.'.join(map(str, problem['loc'][1:])) or 'body'}: "
            f"{problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()[:5]
        )
        return refusal(422, "; ".join(problems))

    @app.exception_handler(Exception)
    async def fault(_: Request, error: Exception) -> JSONResponse:
        cause = str(error).partition("\n")[0] or type(error).__name__
        detail = f": {cause}. The details are in .lamarck/lamarck.log" if show_faults else ""
        return refusal(500, f"The platform failed{detail}.")
