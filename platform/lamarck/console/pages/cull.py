import hashlib
from itertools import islice

from fastapi import APIRouter, Response

from lamarck.console.rendering import counted
from lamarck.console.view import PAGE_ROWS, Pages, Tab, Text, Tick, View
from lamarck.owner.culls import SAFE, CullActions, CullView, Standing
from lamarck.owner.death import DeathActions
from lamarck.owner.roster import Roster
from lamarck.population.culls.cases import State
from lamarck_ledger.errors import Conflict

# A case that waits for the owner is not ended by a cull.
_STAYS = (SAFE, State.REFERRED)


def _taken(preview: CullView) -> list[Standing]:
    """The least fit first."""
    return [each for each in reversed(preview.agents) if each.fate not in _STAYS]


def _fingerprint(taken: list[Standing]) -> str:
    return hashlib.sha256(" ".join(sorted(each.name for each in taken)).encode()).hexdigest()


def pages(culls: CullActions, death: DeathActions, roster: Roster) -> Pages:
    router = APIRouter()

    @router.get("/cull")
    async def preview(view: View, newborns: bool = False) -> Response:
        seen = await culls.preview(grace=not newborns)
        taken = _taken(seen)
        staying = (each for each in reversed(seen.agents) if each.fate in _STAYS)
        return await view.page(
            "cull.html",
            preview=seen,
            taken=taken,
            shown=[*taken[: 2 * PAGE_ROWS], *islice(staying, PAGE_ROWS)],
            fingerprint=_fingerprint(taken),
            newborns=newborns,
        )

    @router.post("/cull")
    async def cull(view: View, fingerprint: Text, newborns: Tick = False) -> Response:
        if _fingerprint(_taken(await culls.preview(grace=not newborns))) != fingerprint:
            raise Conflict("The ranking has changed, so nobody was culled. Reload and look again.")
        outcome = await culls.cull(grace=not newborns)
        dead = sum(each.fate == State.DEAD for each in outcome.agents)
        return view.done(f"The cull took {counted(dead, 'agent')}.", go="/teardown")

    @router.get("/appeals")
    async def appeals(view: View) -> Response:
        return await view.page("appeals.html", cases=await culls.appeals(PAGE_ROWS))

    @router.post("/appeals/{case}")
    async def decide(view: View, case: int, spare: Tick = False) -> Response:
        decided = await culls.decide(case, spare)
        return view.done(f"{decided.agent} is {'spared' if spare else 'dead'}.")

    @router.get("/teardown")
    async def teardown(view: View) -> Response:
        return await view.page("teardown.html", burials=await roster.burials(PAGE_ROWS))

    @router.post("/resources/{resource}/retry")
    async def retry(view: View, resource: int) -> Response:
        return view.done(f"Charon tried again. It is {(await death.retry(resource)).state}.")

    @router.post("/resources/{resource}/resolve")
    async def resolve(view: View, resource: int) -> Response:
        await death.resolve(resource)
        return view.done("Charon has stopped trying.")

    return Pages(router, [Tab("Culls", "/cull", "Manage")])
