from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from lamarck.console.rendering import link
from lamarck.console.view import PAGE_ROWS, Cursor, Filter, Pages, Tab, View
from lamarck.owner.agents import AgentActions
from lamarck.owner.transcripts import TranscriptReports
from lamarck_ledger.errors import NotFound

PAGE_STEPS = 120


def pages(agents: AgentActions, transcripts: TranscriptReports) -> Pages:
    router = APIRouter(prefix="/episodes")

    @router.get("")
    async def listing(
        view: View, agent: Filter = None, text: Filter = None, before: Cursor = None
    ) -> Response:
        if text:
            found = await transcripts.search_a_while(
                text, agent=agent, before=before, limit=PAGE_ROWS
            )
            return await view.page("episodes.html", found=found, text=text)
        episodes = await agents.episodes(agent, PAGE_ROWS, before)
        return await view.page("episodes.html", episodes=episodes, text=None)

    @router.get("/{run}")
    async def show(
        view: View, run: str, after: Cursor = None, after_event: Cursor = None, find: Cursor = None
    ) -> Response:
        if find:
            after, after_event = await transcripts.page_with(run, find, limit=PAGE_STEPS)
            page = link("episodes", run, after=after or None, after_event=after_event or None)
            return RedirectResponse(f"{page}#entry-{find}", 303)
        try:
            episode = await agents.episode(run)
        except NotFound:
            episode = None  # The platform's own calls have transcripts too.
        transcript = await transcripts.read(
            run, limit=PAGE_STEPS, after=after or 0, after_event=after_event or 0
        )
        return await view.page("transcript.html", episode=episode, transcript=transcript)

    return Pages(router, [Tab("Transcripts", "/episodes")])
