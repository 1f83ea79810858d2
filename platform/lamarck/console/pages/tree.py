import orjson
from fastapi import APIRouter, Response

from lamarck.console.view import Pages, Tab, View
from lamarck.owner.roster import Roster
from lamarck.owner.scores import Scores, Tally


def pages(roster: Roster, scores: Scores) -> Pages:
    router = APIRouter(prefix="/tree")

    @router.get("")
    async def tree(view: View) -> Response:
        return await view.page("tree.html")

    @router.get("/nodes")
    async def nodes() -> Response:
        """Rows in the order that static/tree/layout.js reads."""
        tallies, merits, untried = await scores.tallies(), await roster.merits(), Tally()
        rows = [
            (*twig, *tallies.get(twig.name, untried)[:2], *merits.get(twig.name, (False, None)))
            for twig in await roster.twigs()
        ]
        return Response(orjson.dumps(rows), media_type="application/json")

    return Pages(router, [Tab("Family tree", "/tree")])
