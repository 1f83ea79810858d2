"""Every request to the console passes here, so no page can forget a check.

Browsers send a cookie to every port of a host, where another server could pass it on to an agent.
So the cookie changes nothing without the session's key. That is handed over once, at sign-in, is
in no page, and is kept in the browser's storage, which other ports cannot read.
"""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lamarck.console.rendering import render
from lamarck.owner.access import AccessActions, Kind, Role, secret_of

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
SIGN_OUT = "/sign-out"
_HOW_TO_SIGN_IN = "Run `lamarck console` in the colony's folder, and open the link that it prints."


def is_served(host: str, public_url: str | None) -> bool:
    """Another site can point a name of its own at this address, but cannot own an IP address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name not in ("localhost", urlsplit(public_url or "").hostname):
            ip_address(name)
    except ValueError:
        return False
    return True


def turned_away(request: Request, status: int, title: str, message: str) -> Response:
    if request.method != "GET":
        return JSONResponse({"message": message}, status)
    return HTMLResponse(render("outside.html", {"title": title, "message": message}), status)


class Door:
    def __init__(self, app: ASGIApp, access: AccessActions, colony_id: str) -> None:
        self._app = app
        self._access = access
        # Browsers share cookies between ports, and an owner may run several colonies.
        self._cookie = f"lamarck_{colony_id}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = await self._own_answer(Request(scope)) or self._app
        await answer(scope, receive, with_headers)

    async def _own_answer(self, request: Request) -> Response | None:
        path, host = request.scope["path"], request.headers.get("host", "")
        public_url = await self._access.public_url()
        if not is_served(host, public_url):
            advice = "To serve the console by this name, run `lamarck set console.url URL`."
            return turned_away(request, 400, "Unknown host name", advice)
        if path.startswith("/static/") and request.method == "GET":
            return None
        secret = request.cookies.get(self._cookie, "")
        session = await self._access.find(Kind.SESSION, secret)
        if path == "/login" and request.method == "GET":
            secure = public_url == f"https://{host}"
            return await self._sign_in(request, secure=secure, already=session is not None)
        if session is None:
            return turned_away(request, 401, "Sign in", _HOW_TO_SIGN_IN)
        request.state.session = session
        if request.method == "GET":
            return None
        if request.headers.get("origin") not in (None, f"http://{host}", public_url):
            return turned_away(request, 403, "", "This did not come from the console.")
        if not hmac.compare_digest(secret_of(request.headers.get("x-csrf-token", "")), secret):
            lacking = f"To make changes, sign in at this address. {_HOW_TO_SIGN_IN}"
            return turned_away(request, 403, "", lacking)
        if session.role is not Role.OWNER and path != SIGN_OUT:
            return turned_away(request, 403, "", "You are signed in as read-only.")
        return None

    async def _sign_in(self, request: Request, *, secure: bool, already: bool) -> Response:
        session = await self._access.sign_in(request.query_params.get("code", ""))
        if session is None and not already:
            return turned_away(request, 401, "This link is used or out of date", _HOW_TO_SIGN_IN)
        response = RedirectResponse(f"/#key={session.key}" if session else "/", 303)
        if session and session.expires_at:
            seconds = int(session.expires_at - session.made_at)
            response.set_cookie(self._cookie, session.secret, seconds, secure=secure, httponly=True)
        return response
