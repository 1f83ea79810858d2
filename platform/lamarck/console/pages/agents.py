from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from lamarck.agents.records import Status
from lamarck.console.rendering import dollars, link
from lamarck.console.view import (
    PAGE_ROWS,
    Amount,
    Cursor,
    Filter,
    MaybeAmount,
    MaybeText,
    Pages,
    Tab,
    Text,
    Tick,
    View,
)
from lamarck.owner.agents import AgentActions
from lamarck.owner.colony import ColonyActions
from lamarck.owner.death import DeathActions
from lamarck.owner.money import MoneyActions
from lamarck.owner.roster import Roster, Sort
from lamarck.owner.schedules import ScheduleActions
from lamarck_ledger.money.caps import Scope
from lamarck_ledger.money.statements import By

RECENT = 10


def pages(
    roster: Roster,
    agents: AgentActions,
    money: MoneyActions,
    colony: ColonyActions,
    death: DeathActions,
    schedules: ScheduleActions,
) -> Pages:
    router = APIRouter(prefix="/agents")

    @router.get("")
    async def listing(
        view: View,
        name: Filter = None,
        lineage: Filter = None,
        status: Status | Literal[""] = "",
        sort: Sort = Sort.BORN,
        skip: Cursor = None,
    ) -> Response:
        skip = skip or 0
        found = await roster.page(
            limit=PAGE_ROWS,
            skip=skip,
            sort=sort,
            status=status or None,
            lineage=lineage,
            name_has=name,
        )
        return await view.page("agents.html", found=found, sort=sort, skip=skip)

    @router.get("/{name}")
    async def show(view: View, name: str) -> Response:
        return await view.page(
            "agent.html",
            profile=await roster.profile(name),
            schedule=await schedules.show(name),
            episodes=await agents.episodes(name, RECENT),
            flags=await colony.flags(agent=name, limit=RECENT),
            resources=await death.resources(name, everything=True),
            days=(await money.statement(By.DAY, agent=name))[-RECENT:],
        )

    @router.post("/{name}/wake")
    async def wake(
        view: View, name: str, task: MaybeText = None, job: MaybeText = None
    ) -> Response:
        episode = await agents.begin_waking(name, task, job)
        return view.done(f"{name} was woken.", go=link("episodes", episode))

    @router.post("/{name}/message")
    async def message(view: View, name: str, text: Text) -> Response:
        await agents.message(name, text)
        return view.done(f"{name} will read it at its next wake.")

    @router.post("/{name}/grant")
    async def grant(view: View, name: str, amount: Amount) -> Response:
        await money.grant(name, amount)
        return view.done(f"Granted {dollars(amount)} to {name}.")

    @router.post("/{name}/cap")
    async def cap(
        view: View,
        name: str,
        scope: Annotated[Literal["agent", "lineage"], Form()],
        amount: MaybeAmount = None,
    ) -> Response:
        capped = name if scope == "agent" else (await agents.show(name)).lineage
        await money.set_cap(Scope(scope), capped, amount)
        limit = "the colony's default" if amount is None else dollars(amount)
        return view.done(f"The cap on {scope} {capped} is {limit}.")

    @router.post("/{name}/suspend")
    async def suspend(view: View, name: str) -> Response:
        await agents.suspend(name)
        return view.done(f"{name} is suspended.")

    @router.post("/{name}/resume")
    async def resume(view: View, name: str) -> Response:
        await agents.resume(name)
        return view.done(f"{name} may run again.")

    @router.post("/{name}/protect")
    async def protect(view: View, name: str, on: Tick = False) -> Response:
        await agents.protect(name, on)
        return view.done(f"{name} is {'' if on else 'no longer '}protected from culls.")

    @router.post("/{name}/kill")
    async def kill(view: View, name: str) -> Response:
        await death.kill(name)
        return view.done(f"{name} is dead.")

    return Pages(router, [Tab("Agents", "/agents")])
