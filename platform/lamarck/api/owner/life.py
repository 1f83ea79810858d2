from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import Field

from lamarck.api.bodies import Body
from lamarck.api.owner.streaming import streamed
from lamarck.owner.running import RunActions, RunPlan
from lamarck.owner.schedules import ScheduleActions, ScheduleReport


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
        plan = RunPlan(body.episodes, body.minutes, body.prove)
        return streamed(lambda tell: running.run(plan, tell))

    @router.get("/agents/{name}/schedule")
    async def schedule(name: str) -> ScheduleReport:
        return await schedules.show(name)

    return router
