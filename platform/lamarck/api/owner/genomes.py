from typing import Annotated

from fastapi import APIRouter, Query, Response

from lamarck.api.bodies import Body
from lamarck.api.owner.paging import Cursor, Limit
from lamarck.genomes.versions import Change
from lamarck.owner.files import EncodedFile, decoded, encoded
from lamarck.owner.genomes import GenomeActions, VersionReport


class Revert(Body):
    version: str
    harness_only: bool = False


class Files(Body):
    files: dict[str, EncodedFile]


class Approval(Body):
    version: str | None = None


def routes(genomes: GenomeActions) -> APIRouter:
    router = APIRouter(prefix="/agents/{name}/genome", tags=["genomes"])

    @router.get("")
    async def genome_files(name: str, version: str | None = None) -> dict[str, EncodedFile]:
        """Every file but the private ones, by path."""
        return encoded(await genomes.files(name, version))

    @router.post("")
    async def put_files(name: str, body: Files) -> VersionReport:
        """Lay files over the genome as a new version. Nothing is deleted."""
        return await genomes.put(name, decoded(body.files))

    @router.get("/file", response_class=Response)
    async def genome_file(name: str, path: str, version: str | None = None) -> Response:
        file = await genomes.file(name, path, version)
        # An agent wrote it, so no browser may take it for a page.
        headers = {"X-Content-Type-Options": "nosniff", "Content-Disposition": "attachment"}
        return Response(file.data, media_type="application/octet-stream", headers=headers)

    @router.get("/versions")
    async def genome_versions(
        name: str,
        kind: Annotated[list[Change] | None, Query()] = None,
        limit: Limit = 50,
        before: Cursor = None,
    ) -> list[VersionReport]:
        """Newest first. For the next page, pass the last `number` as `before`."""
        return await genomes.history(name, *kind or (), limit=limit, before=before)

    @router.get("/diff")
    async def genome_diff(
        name: str, against: str = "parent", version: str | None = None
    ) -> dict[str, str]:
        """`against` is parent, birth, previous, last-good, reference, an agent or a version."""
        return {"diff": await genomes.diff(name, against, version)}

    @router.post("/revert")
    async def revert(name: str, body: Revert) -> VersionReport:
        """Make a new version with an old one's files."""
        return await genomes.revert(name, body.version, harness_only=body.harness_only)

    @router.post("/approve")
    async def approve(name: str, body: Approval) -> VersionReport:
        """Install the edit that waits for the owner. Name its version to be sure which."""
        return await genomes.approve(name, body.version)

    @router.post("/upgrade")
    async def upgrade(name: str) -> VersionReport:
        """Install the reference harness that ships with this version of Lamarck."""
        return await genomes.upgrade(name)

    return router
