import asyncio
from typing import Literal

from fastapi import APIRouter, Response

from lamarck.console.view import PAGE_ROWS, Cursor, Filter, Pages, Tab, View, download
from lamarck.owner.books import Books
from lamarck.owner.colony import ColonyActions
from lamarck.owner.money import MoneyActions
from lamarck_ledger.money.export import Format, export_statement
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.statements import By

AnyKind = Kind | Literal[""]

_PATIENCE_SECONDS = 3


def pages(books: Books, money: MoneyActions, colony: ColonyActions) -> Pages:
    router = APIRouter()

    @router.get("/ledger")
    async def ledger(
        view: View,
        agent: Filter = None,
        lineage: Filter = None,
        kind: AnyKind = "",
        before: Cursor = None,
    ) -> Response:
        entries = await books.entries(
            limit=PAGE_ROWS, before=before, agent=agent, lineage=lineage, kind=kind or None
        )
        chains = await books.chains()
        return await view.page("ledger.html", entries=entries, chains=chains, kinds=list(Kind))

    @router.get("/ledger/export.{form}")
    async def export(
        form: Format, agent: Filter = None, lineage: Filter = None, kind: AnyKind = ""
    ) -> Response:
        pieces = await money.export(form, agent=agent, lineage=lineage, kind=kind or None)
        return download(f"ledger.{form}", pieces)

    @router.get("/ledger/statement")
    async def statement(view: View, by: By = By.AGENT) -> Response:
        lines = await money.statement(by)
        return await view.page(
            "statement.html",
            lines=lines[::-1] if by is By.DAY else lines,
            by=by,
            chains=await books.chains(),
        )

    @router.get("/ledger/statement.{form}")
    async def export_spending(form: Format, by: By = By.AGENT) -> Response:
        text = await asyncio.to_thread(export_statement, await money.statement(by), form)
        return download(f"spending-by-{by}.{form}", [text])

    @router.post("/ledger/verify")
    async def verify(view: View) -> Response:
        await asyncio.wait([books.start_check()], timeout=_PATIENCE_SECONDS)
        checking = (await books.chains()).checking
        return view.done("The check goes on in the background." if checking else "Checked.")

    @router.get("/audit")
    async def audit(
        view: View,
        agent: Filter = None,
        kind: Filter = None,
        run: Filter = None,
        before: Cursor = None,
    ) -> Response:
        events = await colony.events_before(
            before, limit=PAGE_ROWS, kinds=[kind] if kind else None, agent=agent, run=run
        )
        kinds, chains = await colony.event_kinds(), await books.chains()
        return await view.page("audit.html", events=events, kinds=kinds, chains=chains)

    @router.get("/audit/export.jsonl")
    async def export_audit(
        agent: Filter = None, kind: Filter = None, run: Filter = None
    ) -> Response:
        return download("audit.jsonl", colony.export_events(kind=kind, agent=agent, run=run))

    return Pages(
        router, [Tab("Ledger", "/ledger", "Records"), Tab("Audit trail", "/audit", "Records")]
    )
