from fastapi import APIRouter
from pydantic import BaseModel, Field

from lamarck.api.bodies import Body, Text
from lamarck.owner.access import (
    MAX_LABEL_CHARACTERS,
    AccessActions,
    Credential,
    NewCredential,
    Role,
)
from lamarck.owner.webhook import Webhook


class NewLink(Body):
    role: Role = Role.OWNER


class NewToken(Body):
    label: Text = Field(max_length=MAX_LABEL_CHARACTERS, description="What it is for.")
    role: Role = Role.OWNER
    days: float | None = Field(None, gt=0, le=36_500, description="Unset: until it is revoked.")


class Link(BaseModel):
    url: str


class SigningSecret(BaseModel):
    secret: str


def routes(access: AccessActions, webhook: Webhook, local_url: str) -> APIRouter:
    router = APIRouter(prefix="/access", tags=["access"])

    @router.get("")
    async def list_access() -> list[Credential]:
        """Unused links, browser sessions and tokens, newest first."""
        return await access.listing()

    @router.post("/links", status_code=201)
    async def make_link(body: NewLink) -> Link:
        """A URL that signs one browser in to the console, once, within a day."""
        return Link(url=await access.link(body.role, local_url))

    @router.post("/tokens", status_code=201)
    async def make_token(body: NewToken) -> NewCredential:
        """A token for this API. Its secret is shown this once."""
        return await access.token(body.role, body.label, body.days)

    @router.post("/webhook-secret")
    async def reveal_webhook_secret() -> SigningSecret:
        """What the webhook's deliveries are signed with. A POST, so read-only tokens cannot."""
        return SigningSecret(secret=webhook.signing_secret())

    @router.delete("/{credential}", status_code=204)
    async def revoke_access(credential: str) -> None:
        await access.revoke(credential)

    return router
