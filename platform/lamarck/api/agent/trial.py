"""The Agent API as a trial sees it: it answers as it would a newborn, and keeps only the answer.

Admission sends here every token that belongs to no agent, so a trial can reach no real route.
"""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Depends, Request

from lamarck.api.agent import thinking
from lamarck.api.agent.app import STAND_IN, Caller
from lamarck.api.agent.work import Submission, answer_in
from lamarck.gates.stage import Seat
from lamarck.jobs.claims import AnswerTooLong
from lamarck.jobs.records import MAX_ANSWER_CHARS
from lamarck_gateway import permits
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import Conflict, NotFound
from lamarck_ledger.money.holds import spent_in_run


def routes(db: Database, seats: Mapping[str, Seat]) -> APIRouter:
    router = APIRouter(prefix=STAND_IN, include_in_schema=False)

    async def seat_of(caller: Caller) -> Seat:
        if caller.permit.run not in seats:
            raise NotFound("Not Found")
        return seats[caller.permit.run]

    Seated = Annotated[Seat, Depends(seat_of)]

    @router.post("/submit", status_code=202)
    async def submit(
        caller: Caller, seat: Seated, body: Submission, request: Request
    ) -> dict[str, bool]:
        answer = await answer_in(caller, body, request)
        if seat.answer is not None:
            raise Conflict("This episode has already handed in its job.")
        if len(answer) > MAX_ANSWER_CHARS:
            raise AnswerTooLong(f"An answer is at most {MAX_ANSWER_CHARS:,} characters.")
        seat.answer = answer
        return {"accepted": True}

    @router.post("/jobs/{job:path}/claim")
    async def claim(seat: Seated, job: str) -> dict[str, str]:
        if job != seat.job.id:
            raise Conflict(f"An episode takes one job, and this one has {seat.job.id}.")
        return {"id": job, "bounty": seat.bounty, "task": seat.job.prompt}

    @router.post("/blocked", dependencies=[Depends(seat_of)])
    async def blocked() -> None:
        raise Conflict("Only a backlog's item can be marked blocked.")

    @router.get("/scoreboard")
    async def scoreboard(caller: Caller, seat: Seated) -> Mapping[str, object]:
        spent = await db.read(spent_in_run, caller.permit.run)
        return {**seat.scoreboard, "episode_spent": to_text(spent)}

    @router.post("/subagents", dependencies=[Depends(seat_of)])
    async def start_subagent(caller: Caller, body: thinking.SubAgent) -> dict[str, str]:
        # Its name would be stored, and may hold the task.
        issued = await db.write(permits.issue_child, caller.permit, cap=body.cap, label="trial")
        return {"token": issued.token}

    @router.get("/subagents/self", dependencies=[Depends(seat_of)])
    async def own_allowance(caller: Caller) -> dict[str, str | None]:
        return await thinking.allowance(db, caller.permit)

    @router.post("/resources", status_code=201, dependencies=[Depends(seat_of)])
    async def declare_nothing() -> dict[str, int]:
        return {"id": 1}

    @router.delete("/resources/{resource}", dependencies=[Depends(seat_of)])
    async def withdraw_nothing() -> dict[str, bool]:
        return {"gone": True}

    @router.get("/{anything:path}", dependencies=[Depends(seat_of)])
    async def list_nothing() -> list[None]:
        return []

    @router.post("/{anything:path}", status_code=202, dependencies=[Depends(seat_of)])
    async def keep_nothing() -> dict[str, bool]:
        return {"accepted": True}

    return router
