from fastapi import APIRouter

from lamarck.api.bodies import Body, Text
from lamarck.owner.checkup import Check, CheckupActions
from lamarck_gateway.models.pauses import Pause


class Alias(Body):
    alias: Text


def routes(checkup: CheckupActions) -> APIRouter:
    router = APIRouter(tags=["safety"])

    @router.post("/doctor")
    async def examine() -> list[Check]:
        """Checks the settings, the sandbox and each model. Each model gets one short, paid call."""
        return await checkup.examine()

    @router.get("/models/paused")
    async def list_paused_models() -> list[Pause]:
        return await checkup.paused_models()

    @router.post("/models/resume", status_code=204)
    async def resume_model(body: Alias) -> None:
        await checkup.resume_model(body.alias)

    return router
