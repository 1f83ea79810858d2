import asyncio
from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile
from markupsafe import Markup

from lamarck.console import highlighting
from lamarck.console.rendering import link
from lamarck.console.view import PAGE_ROWS, Cursor, Filter, Pages, Text, Tick, View, download
from lamarck.owner.agents import AgentActions
from lamarck.owner.files import decoded, zipped
from lamarck.owner.genomes import GenomeActions
from lamarck.owner.helper import Helper, TookTooLong
from lamarck.owner.heredity import HeredityReports
from lamarck.owner.results import ResultActions
from lamarck_boot.tree import File
from lamarck_ledger.errors import NotFound

_HIGHLIGHT_SECONDS = 2
_FIRST_SHOWN = ("harness/main.py", "SOUL.md")


def _by_folder(paths: Iterable[str]) -> dict[str, list[tuple[str, str]]]:
    """Each file's path and name. Files in no folder come last."""
    folders: dict[str, list[tuple[str, str]]] = {}
    for path in sorted(paths):
        folder, _, name = path.rpartition("/")
        top, _, inner = folder.partition("/")
        folders.setdefault(top, []).append((path, f"{inner}/{name}".lstrip("/")))
    return dict(sorted(folders.items(), key=lambda folder: not folder[0]))


def pages(
    agents: AgentActions,
    genomes: GenomeActions,
    heredity: HeredityReports,
    helper: Helper,
    results: ResultActions,
) -> Pages:
    router = APIRouter(prefix="/agents/{name}")

    async def lines_of(path: str, text: str) -> list[Markup]:
        try:
            lines = await helper.run(_HIGHLIGHT_SECONDS, highlighting.highlighted, path, text)
        except TookTooLong:
            lines = highlighting.plain(text)
        return [Markup(line) for line in lines]

    @router.get("/genome")
    async def browse(
        view: View, name: str, path: str = "", version: Filter = None, origins: bool = False
    ) -> Response:
        genome = await genomes.at(name, version)
        path = path or next((it for it in _FIRST_SHOWN if it in genome.files), "")
        data = (await genomes.file(name, path, genome.commit)).data if path else b""
        binary = b"\0" in data[:8000]
        text, cut = highlighting.readable(b"" if binary else data)
        spans = await heredity.blame(name, path, genome.commit) if origins and text else []
        return await view.page(
            "genome.html",
            agent=await agents.show(name),
            version=version and genome.commit,
            commit=genome.commit,
            folders=_by_folder(genome.files),
            path=path,
            size=len(data),
            binary=binary,
            cut=cut,
            lines=await lines_of(path, text) if text else [],
            origins={span.first_line: span for span in spans},
        )

    @router.get("/genome/download")
    async def save(name: str, path: str, version: Filter = None) -> Response:
        file = await genomes.file(name, path, version)
        return download(path.rpartition("/")[2], [file.data])

    @router.get("/export")
    async def export(name: str) -> Response:
        files = decoded((await results.export(name)).files)
        folder = name.replace(":", "-")  # As in trial:2.
        return download(f"{folder}.zip", [await asyncio.to_thread(zipped, folder, files)])

    @router.post("/genome")
    async def put(view: View, name: str, path: Text, file: UploadFile) -> Response:
        await genomes.put(name, {path.strip(): File(await file.read())})
        shown = link("agents", name, "genome", path=path.strip())
        return view.done(f"{name} has it from its next wake.", go=shown)

    @router.post("/upgrade")
    async def upgrade(view: View, name: str) -> Response:
        await genomes.upgrade(name)
        return view.done(f"{name} has the reference harness.")

    @router.post("/auto-apply")
    async def auto_apply(
        view: View, name: str, on: Annotated[bool | None, Form()] = None
    ) -> Response:
        await agents.auto_apply(name, on)
        return view.done("Saved.")

    @router.get("/diff")
    async def diff(
        view: View, name: str, against: Filter = None, other: Filter = None, version: Filter = None
    ) -> Response:
        agent, against = await agents.show(name), other or against or "parent"
        try:
            comparison, problem = await heredity.compare(name, against, version), None
        except (NotFound, TookTooLong) as error:
            comparison, problem = None, str(error)
        return await view.page(
            "diff.html",
            agent=agent,
            against=against,
            version=version,
            comparison=comparison,
            problem=problem,
        )

    @router.get("/edits")
    async def edits(view: View, name: str, before: Cursor = None, every: bool = False) -> Response:
        found = await heredity.edits(name, limit=PAGE_ROWS, before=before, every_version=every)
        agent = await agents.show(name)
        return await view.page("edits.html", agent=agent, edits=found, every=every)

    @router.post("/revert")
    async def revert(view: View, name: str, version: Text, harness_only: Tick = False) -> Response:
        made = await genomes.revert(name, version, harness_only=harness_only)
        return view.done(f"{name} is now at {made.version[:10]}.", go=link("agents", name, "edits"))

    @router.post("/approve")
    async def approve(view: View, name: str, version: Text) -> Response:
        await genomes.approve(name, version)
        return view.done(
            f"The edit is installed. It is self-tested before {name} next runs.", go="/inbox"
        )

    return Pages(router)
