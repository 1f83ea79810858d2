from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from lamarck.api.bodies import Body, Text
from lamarck.api.owner.paging import Cursor, Limit
from lamarck.owner.colony import ColonyActions, ColonyReport, RulesReport
from lamarck_ledger.events import Event
from lamarck_ledger.flags import Flag


class Setting(Body):
    key: Text = Field(min_length=1, description="Dotted, such as budget.total.")
    value: Text = Field(description="YAML. `null` removes the key.")


class Constitution(Body):
    text: Text


def routes(colony: ColonyActions) -> APIRouter:
    router = APIRouter(tags=["colony"])

    @router.get("/colony")
    async def colony_status() -> ColonyReport:
        return await colony.status()

    @router.get("/settings")
    async def read_settings() -> RulesReport:
        return await colony.rules()

    @router.post("/settings", status_code=204)
    async def set_setting(body: Setting) -> None:
        """Change one key of lamarck.yaml. A change that would make it invalid is refused."""
        await colony.set(body.key, body.value)

    @router.put("/constitution", status_code=204)
    async def set_constitution(body: Constitution) -> None:
        await colony.set_constitution(body.text)

    @router.get("/flags")
    async def list_flags(
        resolved: bool = False, agent: str | None = None, before: Cursor = None, limit: Limit = 1000
    ) -> list[Flag]:
        """The owner's inbox, newest first. `resolved` includes what has been dealt with."""
        return await colony.flags(open_only=not resolved, agent=agent, before=before, limit=limit)

    @router.post("/flags/{flag}/resolve", status_code=204)
    async def resolve_flag(flag: int) -> None:
        await colony.resolve_flag(flag)

    @router.get("/events")
    async def list_events(
        after: Cursor = None,
        before: Cursor = None,
        kind: Annotated[list[str] | None, Query()] = None,
        agent: str | None = None,
        limit: Limit = 100,
        wait_seconds: Annotated[float, Query(ge=0, le=60)] = 0,
    ) -> list[Event]:
        """The audit trail: oldest first from `after`, and otherwise newest first."""
        if after is None:
            return await colony.events_before(before, limit=limit, kinds=kind, agent=agent)
        return await colony.events_after(
            after, limit=limit, wait_seconds=wait_seconds, kinds=kind, agent=agent
        )

    return router
