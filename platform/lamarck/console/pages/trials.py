from fastapi import APIRouter, Response

from lamarck.console.view import PAGE_ROWS, MaybeText, Pages, Tab, Text, Tick, View
from lamarck.owner.promotion import PromotionActions
from lamarck.owner.proof import TrialActions
from lamarck_ledger.errors import LamarckError

DIFF_LINES = 3000


def pages(trials: TrialActions, promotion: PromotionActions) -> Pages:
    router = APIRouter()

    @router.get("/trials")
    async def listing(view: View) -> Response:
        return await view.page("trials.html", trials=await trials.listing(4 * PAGE_ROWS))

    @router.post("/trials")
    async def run_trial(
        view: View,
        candidate: Text,
        against: MaybeText = None,
        target: MaybeText = None,
        model: MaybeText = None,
    ) -> Response:
        trial = await trials.trial(candidate.strip(), against=against, target=target, model=model)
        return view.done(trial.gates[-1].summary, go=f"/trials/{trial.id}")

    @router.get("/trials/{number}")
    async def show(view: View, number: int) -> Response:
        # Only at newlines: a line that was split elsewhere could pass for a removed one.
        lines = [line for line in (await trials.diff(number)).split("\n") if line]
        return await view.page(
            "trial.html",
            trial=await trials.get(number),
            state=await promotion.state(),
            lines=lines[:DIFF_LINES],
            cut=len(lines) > DIFF_LINES,
        )

    @router.post("/trials/{number}/review")
    async def review(view: View, number: int, approve: Tick = False) -> Response:
        return view.done((await promotion.review(number, approve=approve)).gates[-1].summary)

    @router.post("/trials/{number}/promote")
    async def promote(view: View, number: int) -> Response:
        done = await promotion.promote(number)
        if done.promoted:
            return view.done("It is now the champion.", go="/promotion")
        return view.done(f"Wrote {done.preview}. Nothing else changed: promotion is not armed.")

    @router.get("/promotion")
    async def state(view: View) -> Response:
        return await view.page("promotion.html", state=await promotion.state())

    @router.get("/promotion/arm")
    async def checklist(view: View) -> Response:
        return await view.page("arming.html", checklist=await promotion.checklist(with_books=False))

    @router.post("/promotion/arm")
    async def arm(view: View, understood: Tick = False) -> Response:
        if not understood:
            raise LamarckError("Tick the box to arm promotion.")
        await promotion.arm()
        return view.done("Promotion is armed.", go="/promotion")

    @router.post("/promotion/disarm")
    async def disarm(view: View) -> Response:
        await promotion.disarm()
        return view.done("Promotion writes only previews again.")

    @router.post("/promotion/rollback")
    async def roll_back(view: View) -> Response:
        await promotion.roll_back()
        return view.done("Rolled back.")

    return Pages(router, [Tab("Trials", "/trials", "Manage")])
