from typing import Annotated

from fastapi import APIRouter, Query

from lamarck.api.owner.paging import Cursor, Limit
from lamarck.owner.transcripts import Transcript, TranscriptReports
from lamarck_gateway.models.transcripts import Hit


def routes(transcripts: TranscriptReports) -> APIRouter:
    router = APIRouter(tags=["transcripts"])

    @router.get("/episodes/{episode}/transcript")
    async def read_transcript(
        episode: str, after: Cursor = None, after_event: Cursor = None, limit: Limit = 200
    ) -> Transcript:
        """Model calls, tools and network requests. Pass both cursors back while `more` is true."""
        return await transcripts.read(
            episode, limit=limit, after=after or 0, after_event=after_event or 0
        )

    @router.get("/transcripts")
    async def search_transcripts(
        text: Annotated[str, Query(min_length=1, max_length=500)],
        agent: str | None = None,
        limit: Limit = 20,
    ) -> list[Hit]:
        """Prompts, replies and tool reports that hold the text, newest first."""
        return await transcripts.search(text, agent=agent, limit=limit)

    return router
