"""An episode's work: jobs, answers, and its own figures."""

import json
from collections.abc import Mapping

from fastapi import APIRouter, Request
from pydantic import Field, JsonValue

from lamarck.api.agent.app import Caller
from lamarck.api.bodies import Body, storable
from lamarck.episodes import opening
from lamarck.episodes.message import Scoreboard
from lamarck.jobs import board, claims
from lamarck.settings.live import LiveSettings
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money.holds import spent_in_run


class Submission(Body, extra="ignore"):
    answer: JsonValue


class Blocked(Body):
    tried: str = Field(min_length=1, max_length=4000)
    needs: str = Field(min_length=1, max_length=4000)


async def answer_in(caller: Caller, body: Submission, request: Request) -> str:
    answer = body.answer
    if isinstance(answer, float):
        # As it was written: 1.50 and 1.5 are different answers.
        answer = json.loads(await request.body(), parse_float=str)["answer"]
    if not isinstance(answer, str):
        answer = json.dumps(answer)
    return caller.redact(storable(answer))


def routes(db: Database, settings: LiveSettings, scoreboard: Scoreboard) -> APIRouter:
    router = APIRouter()

    @router.post("/submit", status_code=202)
    async def submit(caller: Caller, body: Submission, request: Request) -> dict[str, bool]:
        """Hand in the current job. The verdict comes at the next wake."""
        await db.write(board.submit, caller.permit.run, await answer_in(caller, body, request))
        return {"accepted": True}

    @router.post("/blocked", status_code=202)
    async def blocked(caller: Caller, body: Blocked) -> dict[str, bool]:
        """Give up a backlog's item, and tell the owner why."""
        why = caller.redact(storable(f"Tried: {body.tried}\nNeeds: {body.needs}"))
        await db.write(claims.mark_blocked, caller.permit.run, why)
        return {"accepted": True}

    @router.get("/jobs")
    async def jobs(caller: Caller) -> list[dict[str, str]]:
        return await db.read(opening.offers, caller.agent, await settings.last_valid())

    @router.post("/jobs/{job:path}/claim")
    async def claim(caller: Caller, job: str) -> dict[str, str]:
        revision = await settings.current()
        taken = await db.write(opening.claim_from_board, caller.permit.run, storable(job), revision)
        return {"id": taken.job, "bounty": to_text(taken.bounty), "task": taken.task}

    @router.get("/scoreboard")
    async def live_scoreboard(caller: Caller) -> Mapping[str, object]:
        figures = await db.read(scoreboard, caller.agent, await settings.last_valid())
        return {**figures, "episode_spent": to_text(await db.read(spent_in_run, caller.permit.run))}

    return router
