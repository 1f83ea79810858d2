"""What every page has: the kill switch, signing out, and word that something has changed."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from lamarck.console.door import SIGN_OUT
from lamarck.console.view import Pages, View
from lamarck.owner.access import AccessActions
from lamarck.owner.colony import ColonyActions
from lamarck.owner.safety import SafetyActions

_LOOK_SECONDS = 0.5
# The browser then connects again, through the door, which ends a revoked session's stream.
_LOOKS_PER_STREAM = 60


def pages(
    colony: ColonyActions, safety: SafetyActions, access: AccessActions, closing: asyncio.Event
) -> Pages:
    router = APIRouter()

    @router.post("/stop")
    async def stop(view: View) -> Response:
        await safety.stop()
        return view.done("Everything is stopped.")

    @router.post("/start")
    async def start(view: View) -> Response:
        await safety.start()
        return view.done("The colony may run again.")

    @router.post(SIGN_OUT)
    async def sign_out(view: View) -> Response:
        await access.revoke(view.session.id)
        return view.done("", go="/")

    @router.get("/frame")
    async def frame(view: View) -> Response:
        """With nothing in it, for pages that must not change under the reader."""
        return await view.page("base.html")

    @router.get("/live")
    async def live() -> Response:
        """Carries no data. The browser fetches its page again, as often as it can afford to."""

        async def changes() -> AsyncIterator[str]:
            seen = None
            yield "retry: 500\n\n"
            for _ in range(_LOOKS_PER_STREAM):
                if closing.is_set():
                    return
                if (pulse := colony.pulse()) != seen:
                    seen = pulse
                    yield "data: changed\n\n"
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(closing.wait(), _LOOK_SECONDS)

        headers = {"X-Accel-Buffering": "no"}
        return StreamingResponse(changes(), headers=headers, media_type="text/event-stream")

    return Pages(router)
