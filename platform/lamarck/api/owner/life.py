import asyncio
from collections.abc import AsyncIterator

import orjson
import structlog
from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import Field

from lamarck.api.bodies import Body
from lamarck.owner.progress import Progress
from lamarck.owner.running import RunActions, RunPlan
from lamarck.owner.schedules import ScheduleActions, ScheduleReport
from lamarck_ledger.errors import LamarckError

log = structlog.get_logger()


class Run(Body):
    episodes: int | None = Field(None, ge=1)
    minutes: float | None = Field(None, gt=0, le=10_000_000)
    prove: bool = Field(True, description="Put the best agents through the gates at the end.")


def routes(running: RunActions, schedules: ScheduleActions) -> APIRouter:
    router = APIRouter(tags=["life"])

    @router.post("/run")
    async def run(body: Run) -> StreamingResponse:
        """JSON Lines: progress, and last `{"kind": "report", "report": ...}` or `"error"`.

        Hanging up ends the run.
        """
        lines = _lines(running, RunPlan(body.episodes, body.minutes, body.prove))
        return StreamingResponse(lines, media_type="application/x-ndjson")

    @router.get("/agents/{name}/schedule")
    async def schedule(name: str) -> ScheduleReport:
        return await schedules.show(name)

    return router


async def _lines(running: RunActions, plan: RunPlan) -> AsyncIterator[bytes]:
    told: asyncio.Queue[Progress | None] = asyncio.Queue()
    run = asyncio.create_task(running.run(plan, told.put_nowait))
    run.add_done_callback(lambda _: told.put_nowait(None))
    try:
        while progress := await told.get():
            yield progress.model_dump_json().encode() + b"\n"
        last: dict[str, object] = {"kind": "report", "report": run.result().model_dump(mode="json")}
    except LamarckError as error:
        last = {"kind": "error", "text": str(error)}
    except Exception:
        log.exception("the run failed")
        last = {"kind": "error", "text": "The platform failed. See .lamarck/lamarck.log."}
    finally:
        run.cancel()
    yield orjson.dumps(last) + b"\n"
