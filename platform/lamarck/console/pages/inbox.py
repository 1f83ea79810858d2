from typing import Annotated

from fastapi import APIRouter, Form, Response

from lamarck.console.view import PAGE_ROWS, Cursor, Filter, Pages, Tab, Text, View
from lamarck.owner.checkup import CheckupActions
from lamarck.owner.colony import ColonyActions


def pages(colony: ColonyActions, checkup: CheckupActions) -> Pages:
    router = APIRouter(prefix="/inbox")

    @router.get("")
    async def inbox(
        view: View, agent: Filter = None, resolved: bool = False, before: Cursor = None
    ) -> Response:
        flags = await colony.flags(
            open_only=not resolved, agent=agent, before=before, limit=PAGE_ROWS
        )
        return await view.page("inbox.html", flags=flags, resolved=resolved)

    @router.post("/resolve")
    async def resolve(
        view: View, flags: Annotated[list[int], Form(max_length=PAGE_ROWS)]
    ) -> Response:
        for flag in flags:
            await colony.resolve_flag(flag)
        return view.done("Marked as done.")

    @router.post("/{flag}/allow")
    async def allow(view: View, flag: int, host: Text) -> Response:
        await colony.allow_host(host.strip())
        await colony.resolve_flag(flag)
        return view.done("It is on the allowlist.")

    @router.post("/resume-model")
    async def resume_model(view: View, alias: Text) -> Response:
        await checkup.resume_model(alias)
        return view.done(f"Calls to {alias} are served again.")

    return Pages(router, [Tab("Inbox", "/inbox")])
