"""Asking the owner for a host."""

from collections.abc import Callable

from fastapi import APIRouter
from pydantic import Field

from lamarck.api.agent.app import Caller
from lamarck.api.bodies import Body, Text
from lamarck_gateway.egress.host_requests import ask_for_host
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database


class HostRequest(Body):
    host: Text = Field(max_length=260)
    reason: Text = Field("", max_length=4000)


def routes(db: Database, redactor: Callable[[], Redactor]) -> APIRouter:
    router = APIRouter()

    @router.post("/hosts", status_code=202)
    async def request_host(caller: Caller, body: HostRequest) -> dict[str, bool]:
        await db.write(ask_for_host, caller.agent, body.host, body.reason, redactor())
        return {"accepted": True}

    return router
