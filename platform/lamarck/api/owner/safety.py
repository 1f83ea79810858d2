from fastapi import APIRouter
from pydantic import SecretStr

from lamarck.api.bodies import Body, Text
from lamarck.owner.safety import SafetyActions
from lamarck_gateway.secrets.vault import Binding


class NewSecret(Body):
    value: SecretStr
    hosts: list[Text]
    agents: tuple[Text, ...] = ()


def routes(safety: SafetyActions) -> APIRouter:
    router = APIRouter(tags=["safety"])

    @router.post("/stop", status_code=204)
    async def stop() -> None:
        """The kill switch. It holds across restarts, until /start."""
        await safety.stop()

    @router.post("/start", status_code=204)
    async def start() -> None:
        await safety.start()

    @router.get("/secrets")
    async def list_secrets() -> list[Binding]:
        """Names and bindings, never values."""
        return await safety.secrets()

    @router.put("/secrets/{name}")
    async def set_secret(name: str, body: NewSecret) -> Binding:
        """With no agents named, every agent may use it."""
        return await safety.set_secret(name, body.value.get_secret_value(), body.hosts, body.agents)

    @router.delete("/secrets/{name}", status_code=204)
    async def remove_secret(name: str) -> None:
        await safety.remove_secret(name)

    return router
