"""The Owner API: everything but the health check needs a token."""

import secrets
from collections.abc import Iterable
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp, Receive, Scope, Send

from lamarck.api.bodies import BodyLimit
from lamarck.api.errors import explain_errors, refusal
from lamarck.owner.access import AccessActions, Kind, Role

MAX_BODY_BYTES = 256 * 1024 * 1024
HEALTH = "/api/health"

_DESCRIPTION = """\
Send a token from `lamarck access token` as `Authorization: Bearer TOKEN`. A read-only token may
only GET. Amounts are decimal strings of dollars, and times are seconds since 1970. A failure has
the body `{"error": {"message": "..."}}`.
"""


class TokenCheck:
    """Not a dependency, which would run only after a stranger's whole body had been read."""

    def __init__(self, app: ASGIApp, own_token: str, access: AccessActions) -> None:
        self._app = app
        self._own_token = own_token.encode()
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope), self._app
        role = await self._role(request.headers.get("authorization", ""))
        if role is None and scope["path"] != HEALTH:
            answer = refusal(401, "This needs an owner's token: `lamarck access token` makes one.")
            answer.headers["WWW-Authenticate"] = "Bearer"
        elif role is not Role.OWNER and request.method != "GET":
            answer = refusal(403, "This token is read-only.")
        await answer(scope, receive, send)

    async def _role(self, authorization: str) -> Role | None:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return None
        if secrets.compare_digest(token.encode(), self._own_token):
            return Role.OWNER
        found = await self._access.find(Kind.TOKEN, token)
        return found.role if found else None


def owner_app(own_token: str, access: AccessActions, routers: Iterable[APIRouter]) -> FastAPI:
    """To be mounted at /api. `own_token` is the one that this server shares with the CLI."""
    app = FastAPI(
        title="Lamarck Owner API",
        description=_DESCRIPTION,
        version=version("lamarck-agents"),
        docs_url=None,
        redoc_url=None,
        # Only declares the scheme in the schema.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
    )
    explain_errors(app, show_faults=True)
    app.add_middleware(BodyLimit, max_bytes=MAX_BODY_BYTES)
    app.add_middleware(TokenCheck, own_token=own_token, access=access)
    for router in routers:
        app.include_router(router)
    return app
