from fastapi import APIRouter
from pydantic import Field

from lamarck.api.bodies import Body
from lamarck.api.owner.paging import Cursor, Limit
from lamarck.owner.culls import CaseView, CullActions, CullView
from lamarck.owner.death import (
    DeathActions,
    DeathReport,
    ResourceView,
    SweepReport,
    TeardownReport,
)


class Cull(Body):
    grace: bool = Field(True, description="False judges newborns too.")


class Decision(Body):
    spare: bool = Field(description="True reprieves the agent. False kills it now.")


def cull_routes(culls: CullActions) -> APIRouter:
    router = APIRouter(tags=["culls"])

    @router.get("/cull")
    async def preview_cull(grace: bool = True) -> CullView:
        """Whom a cull would take now, with every agent's figures and reason."""
        return await culls.preview(grace=grace)

    @router.post("/cull")
    async def cull(body: Cull) -> CullView:
        return await culls.cull(grace=body.grace)

    @router.get("/appeals")
    async def list_appeals(limit: Limit = 100) -> list[CaseView]:
        """Every open case, and the latest closed ones."""
        return await culls.appeals(limit)

    @router.post("/appeals/{case}")
    async def decide_appeal(case: int, body: Decision) -> CaseView:
        return await culls.decide(case, body.spare)

    return router


def death_routes(death: DeathActions) -> APIRouter:
    router = APIRouter(tags=["death"])

    @router.post("/agents/{name}/kill")
    async def kill(name: str) -> DeathReport:
        return await death.kill(name)

    @router.get("/resources")
    async def list_resources(
        agent: str | None = None,
        everything: bool = False,
        after: Cursor = None,
        limit: Limit | None = None,
    ) -> list[ResourceView]:
        return await death.resources(agent, everything, after=after or 0, limit=limit)

    @router.post("/resources/{resource}/retry")
    async def retry_resource(resource: int) -> ResourceView:
        return await death.retry(resource)

    @router.post("/resources/{resource}/resolve")
    async def resolve_resource(resource: int) -> ResourceView:
        return await death.resolve(resource)

    @router.post("/sweep")
    async def sweep() -> SweepReport:
        return await death.sweep()

    @router.post("/teardown")
    async def teardown() -> TeardownReport:
        """Kill every agent, destroy every resource, and stop the colony."""
        return await death.teardown()

    return router
