"""Pleading for a reprieve, and declaring what Charon must destroy at the agent's death."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from lamarck.api.agent.app import Asking, Caller
from lamarck.api.bodies import Body, Text
from lamarck.population.culls import cases
from lamarck.population.culls.anubis import MAX_PLEA_CHARACTERS
from lamarck.settings.live import LiveSettings
from lamarck_charon import recipes, registry
from lamarck_charon.charon import Charon
from lamarck_charon.recipes import Recipe
from lamarck_charon.registry import State
from lamarck_gateway.permits import Endpoint
from lamarck_ledger.db import Database


class Appeal(Body):
    plea: Text = Field(min_length=1, max_length=MAX_PLEA_CHARACTERS)


class OwnResource(BaseModel, from_attributes=True):
    id: int
    kind: str
    name: str
    state: State
    error: str | None


def routes(db: Database, settings: LiveSettings, charon: Charon) -> APIRouter:
    router = APIRouter()

    @router.post("/appeal", status_code=202)
    async def appeal(caller: Caller, body: Appeal) -> dict[str, bool]:
        """Heard once, when the agent is condemned. It may be filed before that."""
        if caller.permit.sealed:
            raise HTTPException(403, "Nothing may leave a sealed run, so it cannot plead.")
        limits = (await settings.last_valid()).settings.population.appeals
        await db.write(cases.plead, caller.agent, caller.redact(body.plea), limits)
        return {"accepted": True}

    @router.post("/resources", status_code=201)
    async def declare(caller: Caller, recipe: Recipe) -> dict[str, int]:
        """Call it before making the thing."""
        _require_egress(caller)
        if caller.redact(recipe.name) != recipe.name:
            raise HTTPException(422, "A resource's name may not hold a secret.")
        return {"id": await db.write(recipes.declare, caller.agent, recipe, caller.permit.lineage)}

    @router.get("/resources")
    async def list_resources(caller: Caller) -> list[OwnResource]:
        found = await db.read(registry.listing, agent=caller.agent)
        return list(map(OwnResource.model_validate, found))

    @router.delete("/resources/{resource}")
    async def destroy(caller: Caller, resource: int) -> dict[str, bool]:
        """Has Charon destroy a declared resource now. One that is not gone is tried again."""
        _require_egress(caller)
        await db.write(recipes.give_up, caller.agent, resource)
        await charon.work(caller.agent)
        return {"gone": await db.read(_is_gone, caller.agent, resource)}

    return router


def _require_egress(caller: Asking) -> None:
    # A recipe is a request to the outside, only sent later.
    if caller.permit.sealed or Endpoint.EGRESS not in caller.permit.endpoints:
        raise HTTPException(403, "This run may not reach the outside, so it has no resources.")


def _is_gone(conn: Connection, agent: str, resource: int) -> bool:
    return all(each.id != resource for each in registry.listing(conn, agent=agent))
