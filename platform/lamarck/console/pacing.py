"""Pages and the gateway share one interpreter, so while agents work, pages get a share of it."""

import asyncio
import time
from collections.abc import Callable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

SHARE = 0.05
# Someone who reads each page never uses this up, and so never waits.
BURST_SECONDS = 0.2
LONGEST_WAIT_SECONDS = 1


class Allowance:
    """A token bucket of seconds, which may be overdrawn."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._repaid_at = clock()

    def use(self, seconds: float) -> None:
        now = self._clock()
        most = now + BURST_SECONDS / SHARE + LONGEST_WAIT_SECONDS
        self._repaid_at = min(max(self._repaid_at, now) + seconds / SHARE, most)

    @property
    def wait_seconds(self) -> float:
        return max(0, self._repaid_at - self._clock() - BURST_SECONDS / SHARE)


class Pacing:
    """Only looking is held back: a change, such as the kill switch, never waits."""

    def __init__(self, app: ASGIApp, commits: Callable[[], int]) -> None:
        self._app = app
        self._commits = commits
        self._seen = commits()
        self._allowance = Allowance()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET" or scope["path"].startswith("/static/"):
            await self._app(scope, receive, send)
            return
        await asyncio.sleep(self._allowance.wait_seconds)
        began = time.monotonic()

        async def timing(message: Message) -> None:
            if message["type"] == "http.response.start":
                seen, self._seen = self._seen, self._commits()
                # One commit since the last page may be this page's own. More are others' work.
                if self._seen > seen + 1:
                    self._allowance.use(time.monotonic() - began)
            await send(message)

        await self._app(scope, receive, timing)
