"""Grants, caps, statements and the ledger's own checks."""

import heapq
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.owner.agents import AgentReport, report_on
from lamarck_ledger import budget, events
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import Nanos, to_text
from lamarck_ledger.errors import LamarckError, NotFound
from lamarck_ledger.money import export, journal, statements
from lamarck_ledger.money.accounts import ESCROW, TREASURY, standing, wallet
from lamarck_ledger.money.caps import Cap, Scope
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.statements import By, Line
from lamarck_ledger.money.transfers import transfer


class CapReport(BaseModel, from_attributes=True):
    scope: Scope
    name: str
    title: str
    amount: Nanos
    spent: Nanos
    held: Nanos
    command: str
    """What raises it."""


class BudgetReport(BaseModel):
    treasury: Nanos
    escrow: Nanos
    spent: Nanos
    """Real dollars."""
    spent_notional: Nanos
    calls: int
    caps: list[CapReport]


@dataclass(frozen=True)
class MoneyActions:
    db: Database

    async def grant(self, name: str, amount: int, key: str | None = None) -> AgentReport:
        """A repeat with the same `key` grants nothing more."""
        if amount <= 0:
            raise LamarckError("A grant must be more than nothing.")
        entry_key = f"grant:{key or secrets.token_hex(12)}"

        def pay(conn: Connection) -> AgentReport:
            agent = records.get_living(conn, name)
            repeat = journal.find(conn, entry_key) is not None
            transfer(
                conn,
                key=entry_key,
                kind=Kind.GRANT,
                source=TREASURY,
                target=wallet(name),
                amount=amount,
                agent=name,
                lineage=agent.lineage,
            )
            if not repeat:
                facts = {"amount": to_text(amount)}
                events.record(conn, "agent.granted", actor="owner", agent=name, facts=facts)
            return report_on(conn, name)

        return await self.db.write(pay)

    async def set_cap(self, scope: Scope, name: str, amount: int | None) -> None:
        def change(conn: Connection) -> None:
            agent = records.get(conn, name)
            if scope is Scope.LINEAGE and agent.lineage != name:
                raise NotFound(f"A lineage has its founder's name: {name}'s is {agent.lineage}.")
            budget.set_cap(conn, scope, name, amount)

        await self.db.write(change)

    async def budget(self) -> BudgetReport:
        def read(conn: Connection) -> BudgetReport:
            spending = statements.totals(conn)
            return BudgetReport(
                treasury=standing(conn, TREASURY).balance,
                escrow=standing(conn, ESCROW).balance,
                spent=spending.spent,
                spent_notional=spending.spent_notional,
                calls=spending.calls,
                caps=[CapReport.model_validate(cap) for cap in budget.cap_report(conn)],
            )

        return await self.db.read(read)

    async def fullest_caps(self, limit: int) -> list[Cap]:
        """The colony's own, then those of lineages and agents that have the least left."""
        caps = await self.db.read(budget.cap_report)
        named = (Scope.LINEAGE, Scope.AGENT)
        fullest = heapq.nsmallest(limit, (c for c in caps if c.scope in named), lambda c: c.left)
        return [cap for cap in caps if cap.scope not in named] + fullest

    async def statement(
        self,
        by: By,
        *,
        agent: str | None = None,
        lineage: str | None = None,
        model: str | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> list[Line]:
        await self._require_known(agent, lineage)
        return await self.db.read(
            statements.statement,
            by,
            agent=agent,
            lineage=lineage,
            model=model,
            since=since,
            until=until,
        )

    async def export(
        self,
        form: export.Format,
        *,
        agent: str | None = None,
        lineage: str | None = None,
        kind: Kind | None = None,
    ) -> Iterator[str]:
        """Each piece blocks on a read."""
        await self._require_known(agent, lineage)
        return export.export_entries(self.db, form, agent=agent, lineage=lineage, kind=kind)

    async def _require_known(self, *names: str | None) -> None:
        """A misspelt name would otherwise look like an agent that spent nothing."""
        for name in filter(None, names):
            await self.db.read(records.get, name)
