from typing import Annotated

from fastapi import APIRouter, Query

from lamarck.agents.records import Status
from lamarck.api.bodies import Body, Text
from lamarck.api.owner.paging import Cursor, Limit
from lamarck.owner.agents import AgentActions, AgentReport, EpisodeReport


class Wake(Body):
    task: Text | None = None
    job: Text | None = None


class Switch(Body):
    on: bool


class SwitchOrDefault(Body):
    on: bool | None = None


class Message(Body):
    text: Text


def routes(agents: AgentActions) -> APIRouter:
    router = APIRouter(tags=["agents"])

    @router.get("/agents")
    async def list_agents(
        status: Annotated[list[Status] | None, Query()] = None,
    ) -> list[AgentReport]:
        """Every agent, in order of birth."""
        return await agents.listing(*status or ())

    @router.get("/agents/{name}")
    async def show_agent(name: str) -> AgentReport:
        return await agents.show(name)

    @router.post("/agents/{name}/wake")
    async def wake(name: str, body: Wake) -> EpisodeReport:
        """Run one episode and wait for it, checks included."""
        return await agents.wake(name, body.task, body.job)

    @router.get("/agents/{name}/episodes")
    async def list_episodes(
        name: str, limit: Limit = 20, before: Cursor = None
    ) -> list[EpisodeReport]:
        """Newest first. For the next page, pass the last `number` as `before`."""
        return await agents.episodes(name, limit, before)

    @router.get("/episodes/{episode}")
    async def show_episode(episode: str) -> EpisodeReport:
        return await agents.episode(episode)

    @router.post("/agents/{name}/suspend")
    async def suspend(name: str) -> AgentReport:
        """Refuse its calls, cut its streams and stop its sandboxes."""
        return await agents.suspend(name)

    @router.post("/agents/{name}/resume")
    async def resume(name: str) -> AgentReport:
        return await agents.resume(name)

    @router.post("/agents/{name}/protect")
    async def protect(name: str, body: Switch) -> AgentReport:
        """Keep it out of culls, or stop doing so."""
        return await agents.protect(name, body.on)

    @router.post("/agents/{name}/auto-apply")
    async def auto_apply(name: str, body: SwitchOrDefault) -> AgentReport:
        """Whether its harness edits are installed unasked. Null follows the colony's setting."""
        return await agents.auto_apply(name, body.on)

    @router.post("/agents/{name}/messages", status_code=204)
    async def message(name: str, body: Message) -> None:
        """Leave it a message for its next wake."""
        await agents.message(name, body.text)

    return router
