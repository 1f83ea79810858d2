"""Admits a sandbox's requests to the Agent API. All of them are hostile input."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

from lamarck.api.bodies import BodyLimit
from lamarck.api.errors import explain_errors, refusal
from lamarck_gateway.gatekeeper import Denied, Gatekeeper
from lamarck_gateway.permits import Endpoint, Permit
from lamarck_gateway.secrets.redaction import Redactor

MAX_BODY_BYTES = 2 * 1024 * 1024
REQUESTS_PER_SECOND = 50
BURST = 500
STAND_IN = "/trial"


@dataclass(frozen=True)
class Asking:
    """Who is calling. It comes from the token, never from the request's own words."""

    permit: Permit
    agent: str
    redact: Callable[[str], str]


async def _asking(request: Request) -> Asking:
    asking: Asking = request.scope["asking"]
    return asking


Caller = Annotated[Asking, Depends(_asking)]


class Admission:
    """Runs before the body is read, so that a stranger or a flood costs little."""

    def __init__(
        self, app: ASGIApp, gatekeeper: Gatekeeper, redactor: Callable[[], Redactor]
    ) -> None:
        self._app = app
        self._gatekeeper = gatekeeper
        self._redactor = redactor
        self._caught_up_at: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        token = Headers(scope=scope).get("authorization", "").partition(" ")[2].strip()
        try:
            permit = await self._gatekeeper.admit(token, Endpoint.AGENT_API)
            self._count(permit.run)
        except Denied as denied:
            await refusal(denied.status, denied.message)(scope, receive, send)
            return
        if permit.agent is None:
            # A trial reaches only the stand-in, whatever routes real agents are given.
            scope["path"] = STAND_IN + scope["path"]
        scope["asking"] = Asking(permit, permit.agent or "", self._redactor().redact)
        # urllib and curl label a body as a form unless told otherwise. Only JSON is spoken here.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        await self._app(scope, receive, send)

    def _count(self, run: str) -> None:
        now = time.monotonic()
        if run not in self._caught_up_at:
            self._caught_up_at = {other: at for other, at in self._caught_up_at.items() if at > now}
        caught_up_at = max(now, self._caught_up_at.get(run, now)) + 1 / REQUESTS_PER_SECOND
        if caught_up_at - now > BURST / REQUESTS_PER_SECOND:
            raise Denied(429, f"A run may make {REQUESTS_PER_SECOND} requests a second here.")
        self._caught_up_at[run] = caught_up_at


def agent_app(
    gatekeeper: Gatekeeper, redactor: Callable[[], Redactor], routers: Iterable[APIRouter]
) -> FastAPI:
    app = FastAPI(title="Lamarck Agent API", docs_url=None, redoc_url=None)
    explain_errors(app, show_faults=False)
    app.add_middleware(BodyLimit, max_bytes=MAX_BODY_BYTES)
    app.add_middleware(Admission, gatekeeper=gatekeeper, redactor=redactor)
    for router in routers:
        app.include_router(router)
    return app
