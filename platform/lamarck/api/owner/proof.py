from fastapi import APIRouter, Response
from pydantic import Field

from lamarck.api.bodies import Body, Text
from lamarck.api.owner.paging import Limit
from lamarck.api.owner.streaming import streamed
from lamarck.gates.evidence import Claim, Trial
from lamarck.owner.promotion import Item, PromotionActions, PromotionReport, PromotionState
from lamarck.owner.proof import PrecheckReport, TrialActions
from lamarck.owner.results import Export, ResultActions
from lamarck.search.report import Report


class TrialRequest(Body):
    candidate: Text
    against: Text | None = None
    target: Text | None = None
    model: Text | None = None
    claim: Claim | None = None


class Review(Body):
    approve: bool


class Promote(Body):
    trial: int | None = None


class Improve(Body):
    document: Text
    edits: int = Field(20, ge=0, le=10_000)


def routes(trials: TrialActions, promotion: PromotionActions, results: ResultActions) -> APIRouter:
    router = APIRouter(tags=["gates"])

    @router.get("/precheck")
    async def precheck(target: Text | None = None) -> PrecheckReport:
        return await trials.precheck(target)

    @router.post("/trials")
    async def run_trial(body: TrialRequest) -> Response:
        """JSON Lines: a note for each gate, and last the trial as `report`, or an `error`."""
        return streamed(lambda say: trials.trial(**vars(body), say=say))

    @router.get("/trials")
    async def list_trials(limit: Limit = 100) -> list[Trial]:
        return await trials.listing(limit)

    @router.get("/trials/{number}")
    async def show_trial(number: int) -> Trial:
        return await trials.get(number)

    @router.get("/trials/{number}/diff")
    async def trial_diff(number: int) -> dict[str, str]:
        return {"diff": await trials.diff(number)}

    @router.post("/trials/{number}/review")
    async def review(number: int, body: Review) -> Trial:
        return await promotion.review(number, approve=body.approve)

    @router.get("/promotion")
    async def promotion_state() -> PromotionState:
        return await promotion.state()

    @router.get("/promotion/checklist")
    async def checklist() -> list[Item]:
        return await promotion.checklist()

    @router.post("/promotion/arm")
    async def arm() -> PromotionState:
        return await promotion.arm()

    @router.post("/promotion/disarm")
    async def disarm() -> PromotionState:
        return await promotion.disarm()

    @router.post("/promotion")
    async def promote(body: Promote) -> PromotionReport:
        """Writes a preview, and changes the champion only when armed."""
        return await promotion.promote(body.trial)

    @router.post("/promotion/rollback")
    async def roll_back() -> PromotionState:
        return await promotion.roll_back()

    @router.post("/improve")
    async def improve(body: Improve) -> Response:
        """JSON Lines: progress, and last `report` with the best text, or an `error`."""
        return streamed(lambda say: results.improve(body.document, body.edits, say))

    @router.get("/report")
    async def latest_report() -> Report:
        return await results.report()

    @router.get("/report/page")
    async def latest_report_page() -> dict[str, str]:
        return {"html": await results.report_page()}

    @router.get("/export")
    async def export(name: Text) -> Export:
        return await results.export(name)

    return router
