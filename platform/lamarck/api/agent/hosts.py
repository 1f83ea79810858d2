"""Asking the owner for a host."""

from fastapi import APIRouter
from pydantic import Field

from lamarck.agents import host_requests
from lamarck.api.agent.app import Caller
from lamarck.api.bodies import Body, Text
from lamarck_ledger.db import Database


class HostRequest(Body):
    host: str = Field(max_length=260)
    reason: Text = Field("", max_length=2000)


def routes(db: Database) -> APIRouter:
    router = APIRouter()

    @router.post("/hosts", status_code=202)
    async def ask_for_host(caller: Caller, body: HostRequest) -> dict[str, bool]:
        host, reason = caller.redact(body.host), caller.redact(body.reason)
        await db.write(host_requests.ask, caller.agent, host, reason)
        return {"accepted": True}

    return router
