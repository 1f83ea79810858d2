"""The Owner API: every route needs the owner's token."""

import secrets
from collections.abc import Iterable
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from lamarck.api.bodies import BodyLimit
from lamarck.api.errors import explain_errors

MAX_BODY_BYTES = 256 * 1024 * 1024


def owner_app(token: str, routers: Iterable[APIRouter]) -> FastAPI:
    async def require_owner(
        given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
    ) -> None:
        if not secrets.compare_digest(given.credentials.encode(), token.encode()):
            raise HTTPException(401, "This is not the owner's token.")

    app = FastAPI(
        title="Lamarck Owner API",
        version=version("lamarck-agents"),
        docs_url=None,
        redoc_url=None,
        openapi_url=None,
    )
    explain_errors(app, show_faults=True)
    app.add_middleware(BodyLimit, max_bytes=MAX_BODY_BYTES)
    for router in routers:
        app.include_router(router, prefix="/api", dependencies=[Depends(require_owner)])
    return app
