"""The owner's budget: its settings, putting them into force, and how much of each cap is used."""

from pydantic import Field
from sqlalchemy import Connection, delete, insert, select

from lamarck_ledger import events
from lamarck_ledger.db import now
from lamarck_ledger.dollars import Dollars, to_text
from lamarck_ledger.money import caps, journal, metering, meters, tables
from lamarck_ledger.money.accounts import OWNER, TREASURY, available, standing
from lamarck_ledger.money.caps import Cap, Scope
from lamarck_ledger.money.journal import InvalidEntry, Kind
from lamarck_ledger.money.transfers import transfer
from lamarck_ledger.settings import Section


class BudgetSettings(Section):
    total: Dollars = Field(description="Funds the treasury. All spending stops at this amount.")
    per_day: Dollars | None = Field(None, description="The colony's cap for one UTC day.")
    per_month: Dollars | None = Field(None, description="The colony's cap for one UTC month.")
    per_episode: Dollars | None = Field(
        None, description="The cap for one episode, its sub-agents included."
    )
    per_agent: Dollars | None = Field(None, description="The cap for one agent's whole life.")
    per_lineage: Dollars | None = Field(
        None, description="The cap for a founder and all its descendants together."
    )
    reinvest: bool = Field(False, description="Let settled outside payments raise the total.")


def apply_budget(conn: Connection, settings: BudgetSettings) -> None:
    """Sets the colony's caps, and funds or defunds the treasury to match the total.

    Money already in wallets is not taken back; the total cap stops it from being spent.
    """
    wanted = {column.name: getattr(settings, column.name) for column in tables.budget.c}
    if [row._asdict() for row in conn.execute(select(tables.budget))] != [wanted]:
        conn.execute(delete(tables.budget))
        conn.execute(insert(tables.budget), wanted)
        caps.forget_colony_caps(conn)
        events.record(conn, "budget.set", actor="owner", facts=settings.model_dump(mode="json"))

    shortfall = settings.total + standing(conn, OWNER).balance
    source, target = (OWNER, TREASURY) if shortfall > 0 else (TREASURY, OWNER)
    amount = shortfall if shortfall > 0 else min(-shortfall, available(conn, TREASURY))
    if amount > 0:
        key = f"funding:{journal.chain.next_id(conn)}"
        transfer(conn, key=key, kind=Kind.FUNDING, source=source, target=target, amount=amount)
    for cap in caps_on(conn):
        caps.alert_if_due(conn, cap, None)


def set_cap(conn: Connection, scope: str, name: str, amount: int | None) -> None:
    """Gives one agent or lineage a cap of its own. None returns it to the colony's default."""
    if scope not in (Scope.AGENT, Scope.LINEAGE) or not name:
        raise InvalidEntry("Only a named agent or lineage can have a cap of its own.")
    if amount is not None:
        journal.check_amount(amount)
    metering.set_own_cap(conn, f"{scope}:{name}", amount)
    agent, lineage = (name, None) if scope == Scope.AGENT else (None, name)
    facts = {"scope": scope, "name": name, "cap": None if amount is None else to_text(amount)}
    events.record(conn, "cap.set", actor="owner", agent=agent, facts=facts)
    for cap in caps_on(conn, agent, lineage):
        caps.alert_if_due(conn, cap, agent)


def caps_on(conn: Connection, agent: str | None = None, lineage: str | None = None) -> list[Cap]:
    """The caps that bind this agent now, widest first; with no agent, the colony's."""
    keys = meters.gating(now(conn), TREASURY, agent, lineage, "")
    return caps.binding(conn, keys, metering.read(conn, keys))


def cap_report(conn: Connection) -> list[Cap]:
    """The colony's caps, then those of lineages and agents that have spent or have their own."""
    metering.flush(conn)
    report = caps_on(conn)
    defaults = dict(zip(caps.COLONY_SCOPES, caps.colony_caps(conn), strict=True))
    meter = tables.meters.c
    for scope in (Scope.LINEAGE, Scope.AGENT):
        query = select(meter.key, meter.cap, meter.spent + meter.spent_notional, meter.held)
        query = query.where(meters.in_scope(scope), meter.key != f"{scope}:").order_by(meter.key)
        for key, own, spent, held in conn.execute(query).all():
            amount = defaults[scope] if own is None else own
            if amount is not None:
                report.append(
                    Cap(scope, key.partition(":")[2], amount, spent, held, own is not None)
                )
    return report
