from fastapi import APIRouter

from lamarck.api.owner.paging import Cursor, Limit
from lamarck.genomes.comparing import Span
from lamarck.owner.heredity import EditReport, HeredityReports


def routes(heredity: HeredityReports) -> APIRouter:
    router = APIRouter(prefix="/agents/{name}/genome", tags=["genomes"])

    @router.get("/edits")
    async def genome_edits(name: str, limit: Limit = 50, before: Cursor = None) -> list[EditReport]:
        """Each change to the harness, newest first, with the scores before and after it."""
        return await heredity.edits(name, limit=limit, before=before)

    @router.get("/blame")
    async def genome_blame(name: str, path: str, version: str | None = None) -> list[Span]:
        """Which ancestor, in which version, brought in each line of a file."""
        return await heredity.blame(name, path, version)

    return router
