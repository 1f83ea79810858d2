from typing import Annotated

from fastapi import APIRouter, Form, Response

from lamarck.console.view import Pages, Tab, Text, View
from lamarck.owner.access import AccessActions, Role
from lamarck.owner.webhook import Webhook

ChosenRole = Annotated[Role, Form()]


def pages(access: AccessActions, webhook: Webhook, local_url: str) -> Pages:
    router = APIRouter(prefix="/access")

    @router.get("")
    async def listing(view: View) -> Response:
        return await view.page("access.html", credentials=await access.listing(), own=view.session)

    @router.post("/link")
    async def link(view: View, role: ChosenRole) -> Response:
        url = await access.link(role, local_url)
        return view.done("This link signs one browser in, once, within a day.", reveal=url)

    @router.post("/token")
    async def token(view: View, role: ChosenRole, label: Text) -> Response:
        made = await access.token(role, label)
        return view.done("Copy the token now. It is not shown again.", reveal=made.secret)

    @router.post("/webhook-secret")
    async def webhook_secret(view: View) -> Response:
        return view.done("Deliveries are signed with this.", reveal=webhook.signing_secret())

    @router.post("/{credential}/revoke")
    async def revoke(view: View, credential: str) -> Response:
        await access.revoke(credential)
        return view.done("Revoked.")

    return Pages(router, [Tab("Access", "/access", "Manage")])
