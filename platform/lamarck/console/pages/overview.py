from fastapi import APIRouter, Response

from lamarck.console.narration import HEADLINES
from lamarck.console.view import Pages, Tab, View
from lamarck.owner.colony import ColonyActions
from lamarck.owner.overview import OverviewReports

FEED_ROWS = 14


def pages(reports: OverviewReports, colony: ColonyActions) -> Pages:
    router = APIRouter()

    @router.get("/")
    async def overview(view: View) -> Response:
        return await view.page(
            "overview.html",
            overview=await reports.overview(),
            points=await reports.progress(),
            feed=await colony.events_before(None, limit=FEED_ROWS, kinds=HEADLINES),
        )

    return Pages(router, [Tab("Overview", "/")])
