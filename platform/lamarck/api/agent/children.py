"""Asking for a child. Only the platform makes one (promise P6)."""

from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import Field

from lamarck.api.agent.app import Caller
from lamarck.api.bodies import Body, Text
from lamarck.population.births import requests
from lamarck.population.births.order import Order
from lamarck.settings.live import LiveSettings
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Dollars


class ChildRequest(Body):
    name: Text | None = Field(None, max_length=63)
    seed: Dollars | None = None
    letter: Text | None = Field(None, max_length=8000)
    unfinished: list[Annotated[Text, Field(max_length=500)]] | None = Field(None, max_length=20)


def routes(db: Database, settings: LiveSettings) -> APIRouter:
    router = APIRouter()

    @router.post("/children", status_code=202)
    async def ask_for_child(caller: Caller, body: ChildRequest) -> dict[str, bool]:
        """Carried out once the episode is over, from the genome as it then stands."""
        if caller.permit.sealed:
            raise HTTPException(
                403, "Nothing may leave a sealed run, so it cannot ask for a child."
            )
        order = Order(
            "agent",
            name=caller.redact(body.name) if body.name else None,
            parent=caller.agent,
            seed=body.seed,
            letter=caller.redact(body.letter or ""),
            unfinished=tuple(map(caller.redact, body.unfinished or ())),
        )
        revision = await settings.current()
        await db.write(requests.ask, caller.agent, order, revision, caller.permit.run)
        return {"accepted": True}

    return router
