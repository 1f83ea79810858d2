from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from lamarck.api.bodies import Body
from lamarck.owner.agents import AgentReport
from lamarck.owner.money import BudgetReport, MoneyActions
from lamarck_ledger.dollars import Dollars
from lamarck_ledger.money.caps import Scope
from lamarck_ledger.money.export import Format, export_statement
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.statements import By

MEDIA_TYPES = {"csv": "text/csv", "json": "application/json"}

AsFormat = Annotated[Format, Query(alias="format")]


class Grant(Body):
    amount: Dollars
    key: str | None = Field(None, pattern=r"^[\w.:-]{1,100}$", description="Makes a retry safe.")


class CapChange(Body):
    scope: Literal["agent", "lineage"]
    name: str
    amount: Dollars | None = Field(None, description="Null returns it to the colony's default.")


def routes(money: MoneyActions) -> APIRouter:
    router = APIRouter(tags=["money"])

    @router.post("/agents/{name}/grant")
    async def grant(name: str, body: Grant) -> AgentReport:
        """Move money from the treasury to an agent. It does not count as earnings."""
        return await money.grant(name, body.amount, body.key)

    @router.post("/caps", status_code=204)
    async def set_cap(body: CapChange) -> None:
        """Cap what one agent or lineage may spend in its life."""
        await money.set_cap(Scope(body.scope), body.name, body.amount)

    @router.get("/budget")
    async def read_budget() -> BudgetReport:
        return await money.budget()

    @router.get("/ledger/statement", response_class=Response)
    async def statement(
        by: By = By.AGENT,
        form: AsFormat = "json",
        agent: str | None = None,
        lineage: str | None = None,
        model: str | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> Response:
        """Spending on model calls. Both dates are UTC days, and included."""
        lines = await money.statement(
            by, agent=agent, lineage=lineage, model=model, since=since, until=until
        )
        return Response(export_statement(lines, form), media_type=MEDIA_TYPES[form])

    @router.get("/ledger/export", response_class=Response)
    async def export(
        form: AsFormat = "json",
        agent: str | None = None,
        lineage: str | None = None,
        kind: Kind | None = None,
    ) -> Response:
        """Every entry, oldest first."""
        pieces = await money.export(form, agent=agent, lineage=lineage, kind=kind)
        return StreamingResponse(pieces, media_type=MEDIA_TYPES[form])

    return router
