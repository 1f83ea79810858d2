"""Which caps bind a call, what to say when one refuses, and when to alert the owner."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from lamarck_ledger import flags
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.money.accounts import OUTSIDE, standing
from lamarck_ledger.money.metering import Reading
from lamarck_ledger.money.tables import alerts, budget
from lamarck_ledger.session import session_of
from lamarck_ledger.sql import Prepared, upsert

WARNING_PERCENT = 80


class Scope(StrEnum):
    WALLET = "wallet"
    TOTAL = "total"
    MONTH = "month"
    DAY = "day"
    LINEAGE = "lineage"
    AGENT = "agent"
    EPISODE = "episode"
    SUBAGENT = "subagent"


COLONY_SCOPES = (Scope.TOTAL, Scope.MONTH, Scope.DAY, Scope.LINEAGE, Scope.AGENT)
# In the order of `meters.gating`.
_GATING_SCOPES = (Scope.WALLET, *COLONY_SCOPES, Scope.EPISODE)


class Cap(NamedTuple):
    scope: Scope
    name: str
    """The period, lineage, agent or permit; empty for the total."""
    amount: int
    spent: int
    """Real and notional together."""
    held: int
    own: bool = False
    """Set for this one agent or lineage, in place of the colony's default."""

    @property
    def left(self) -> int:
        return self.amount - self.spent - self.held

    @property
    def title(self) -> str:
        what = {
            Scope.TOTAL: "The total budget",
            Scope.MONTH: f"The monthly cap for {self.name}",
            Scope.DAY: f"The daily cap for {self.name} (UTC)",
            Scope.LINEAGE: f"The cap on lineage {self.name}",
            Scope.AGENT: f"The cap on agent {self.name}",
            Scope.EPISODE: "The episode cap",
            Scope.SUBAGENT: "The sub-agent's cap",
        }
        return f"{what[self.scope]} (${to_text(self.amount)})"

    @property
    def command(self) -> str:
        """What raises this cap."""
        if self.scope is Scope.SUBAGENT:
            return "POST /subagents with a larger cap"
        if self.own:
            return f"lamarck cap {self.scope} {self.name} USD"
        setting = "total" if self.scope is Scope.TOTAL else f"per_{self.scope}"
        return f"lamarck set budget.{setting} USD"


class OverBudget(LamarckError):
    """`would_fit_later` is true when nothing but other open holds is in the way.

    `oversized` is true when the money has not run out, and only this call is too large for it.
    """

    def __init__(
        self,
        message: str,
        scope: Scope,
        command: str,
        *,
        would_fit_later: bool,
        oversized: bool = False,
    ) -> None:
        super().__init__(message)
        self.scope = scope
        self.command = command
        self.would_fit_later = would_fit_later
        self.oversized = oversized


_BUDGET = Prepared(select(budget))
_NOTE_ALERT = Prepared(
    lambda dialect: upsert(dialect, alerts).values(key=bindparam("key")).on_conflict_do_nothing()
)


def colony_caps(conn: Connection) -> Sequence[int | None]:
    """The cap for each of COLONY_SCOPES. Until a budget is applied, nothing may be spent."""
    session = session_of(conn)
    amounts: Sequence[int | None] | None = session.memo.get("caps")
    if amounts is None:
        total, *others, reinvest = _BUDGET.first(conn) or (0, None, None, None, None, False)
        if reinvest:
            total -= standing(conn, OUTSIDE).balance
        amounts = (total, *others)
        if session.writing:
            session.memo["caps"] = amounts
    return amounts


def forget_colony_caps(conn: Connection) -> None:
    session_of(conn).memo.pop("caps", None)


def binding(
    conn: Connection,
    keys: Sequence[str],
    readings: Sequence[Reading],
    permits: Sequence[tuple[object, int | None]] = (),
    *,
    near: int | None = None,
) -> list[Cap]:
    """The caps on these gating meters, widest first.

    With `near`, only those that would be at the warning level after spending that much more.
    """
    defaults = [None, *colony_caps(conn), *[cap for _, cap in permits]]
    caps = []
    for place, reading in enumerate(readings):
        own = reading.own_cap is not None
        amount = reading.own_cap if own else defaults[place]
        if amount is None:
            continue
        if near is None or (reading.spent + reading.held + near) * 100 >= amount * WARNING_PERCENT:
            scope = _GATING_SCOPES[place] if place < len(_GATING_SCOPES) else Scope.SUBAGENT
            name = keys[place].partition(":")[2]
            # The platform's own calls belong to no agent or lineage.
            if name or scope is Scope.TOTAL:
                caps.append(Cap(scope, name, amount, reading.spent, reading.held, own))
    return caps


def alert_if_due(conn: Connection, cap: Cap, agent: str | None) -> None:
    if cap.spent * 100 < cap.amount * WARNING_PERCENT or not cap.spent:
        return
    alert(conn, cap, 100 if cap.spent >= cap.amount else WARNING_PERCENT, agent)


def alert(conn: Connection, cap: Cap, percent: int, agent: str | None) -> None:
    """Raises a flag, once for each cap, period and level. A new amount makes a new cap."""
    key = f"budget:{cap.scope}:{cap.name}:{cap.amount}:{percent}"
    if cap.scope is Scope.SUBAGENT or not _NOTE_ALERT.run(conn, {"key": key}):
        return
    state = "is reached" if percent == 100 else f"is {percent}% used"
    flags.raise_flag(
        conn,
        "budget_reached" if percent == 100 else "budget_warning",
        f"{cap.title} {state}: ${to_text(cap.spent)} is spent. Raise it with `{cap.command}`.",
        agent=agent if cap.scope in (Scope.AGENT, Scope.EPISODE) else None,
        # Episodes are many, so one flag counts all those of an agent.
        key=f"budget:episode:{agent}:{percent}" if cap.scope is Scope.EPISODE else key,
        facts={
            "scope": cap.scope,
            "name": cap.name,
            "percent": percent,
            "cap": to_text(cap.amount),
            "spent": to_text(cap.spent),
        },
    )
