"""A harness's own workings: sub-agents, tool calls, edits and its past."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field, JsonValue

from lamarck.api.agent.app import Caller
from lamarck.api.bodies import Body, Text
from lamarck.episodes import log, reports
from lamarck_gateway import permits
from lamarck_gateway.models import transcripts
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Dollars, to_text
from lamarck_ledger.money.holds import spent_under

_PAST_RESULTS = 20
_PAST_SEARCHED = 200


class SubAgent(Body):
    name: Text = Field(max_length=100)
    cap: Dollars | None = None


class ToolReport(Body, extra="ignore"):
    kind: Literal["tool"] = "tool"
    name: Text = Field(max_length=200)
    arguments: JsonValue = None
    result: JsonValue = None
    via: Literal["loop", "script", "mcp", "skill"] = "loop"


class EditReason(Body):
    reason: Text = Field(max_length=4000)


async def allowance(db: Database, permit: permits.Permit) -> dict[str, str | None]:
    caps = [(holder, cap) for holder, cap in permit.limits if cap is not None]
    left = [cap - await db.read(spent_under, holder) for holder, cap in caps]
    return {"left": to_text(max(min(left), 0)) if left else None}


def routes(db: Database) -> APIRouter:
    router = APIRouter()

    @router.post("/subagents")
    async def start_subagent(caller: Caller, body: SubAgent) -> dict[str, str]:
        """A token that spends the same wallet under a cap of its own."""
        label = caller.redact(body.name)
        issued = await db.write(permits.issue_child, caller.permit, cap=body.cap, label=label)
        return {"token": issued.token}

    @router.get("/subagents/self")
    async def own_allowance(caller: Caller) -> dict[str, str | None]:
        """What is left under the tightest cap on this token."""
        return await allowance(db, caller.permit)

    @router.post("/reports", status_code=202)
    async def report_tool_call(caller: Caller, body: ToolReport) -> dict[str, bool]:
        call = reports.ToolCall.cleaned(
            body.name, body.arguments, body.result, body.via, caller.redact
        )
        return {"accepted": await db.write(reports.record, caller.permit, call)}

    @router.post("/edits", status_code=202)
    async def explain_edit(caller: Caller, body: EditReason) -> dict[str, bool]:
        reason = caller.redact(body.reason)
        await db.write(lambda conn: log.note(conn, caller.permit.run, edit_reason=reason))
        return {"accepted": True}

    @router.get("/episodes")
    async def search_own_past(
        caller: Caller, q: Annotated[Text, Query(min_length=1, max_length=200)]
    ) -> list[dict[str, object]]:
        found = await db.read(transcripts.search, q, agent=caller.agent, limit=_PAST_SEARCHED)
        # The newest match is always the call that asks for this search.
        past = [hit for hit in found if hit.run != caller.permit.run][:_PAST_RESULTS]
        return [{"episode": hit.run, "at": hit.at, "excerpt": hit.excerpt} for hit in past]

    return router
