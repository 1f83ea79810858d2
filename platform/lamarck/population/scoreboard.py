"""The figures that an agent is shown when it wakes."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine

from lamarck.population import clock
from lamarck.population.births import rules
from lamarck.population.culls import cases, fitness, holding
from lamarck.population.culls.selection import Judgement
from lamarck.settings.live import Revision
from lamarck_ledger.budget import caps_on
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money.accounts import standing, wallet
from lamarck_ledger.money.caps import Cap, Scope

# Ranking reads every living agent. A larger colony shares each ranking among a few wakes, so that
# one wake costs no more than it does in a colony of this size.
ALWAYS_FRESH_UP_TO = 50


@dataclass
class _Ranking:
    judgements: dict[str, Judgement]
    line: int | None
    uses_left: int


_rankings: WeakKeyDictionary[Engine, _Ranking] = WeakKeyDictionary()


def scoreboard(conn: Connection, name: str, revision: Revision) -> dict[str, object]:
    money, figures = standing(conn, wallet(name)), fitness.figures(conn, name, revision)
    ranking = _ranking(conn, revision)
    judgement = ranking.judgements.get(name)
    to_next = holding.rounds_to_next(conn, revision)
    is_standing = revision.settings.population.preset == "standing"
    return {
        "balance": to_text(money.balance),
        "earned": to_text(money.earned),
        "spent": to_text(money.spent + money.spent_notional),
        "burn": to_text(figures.burn),
        "rent": to_text(revision.economy.rent),
        "fitness": to_text(figures.fitness),
        "rank": judgement.rank if judgement else None,
        "population": len(ranking.judgements),
        "cull_line": None if ranking.line is None else to_text(ranking.line),
        "at_risk": bool(judgement and judgement.ground),
        "next_cull_in_rounds": None if to_next is None else round(to_next, 2),
        "round_is": "a day" if is_standing else "one episode for each living agent",
        "culls_paused": not clock.has_paid_work(conn, revision),
        "condemned": _sentence(conn, name, revision),
        "may_have_child": rules.obstacle(conn, name, revision, "agent") is None,
        "episode_cap": to_text(revision.economy.episode_cap),
        "caps": [
            {"scope": cap.scope, "cap": to_text(cap.amount), "left": to_text(_left(cap))}
            for cap in caps_on(conn, name, figures.lineage)
            if cap.scope is not Scope.WALLET
        ],
    }


def _left(cap: Cap) -> int:
    """Exact, a shared cap would let a sealed run signal to other agents by what it spends."""
    if cap.scope not in (Scope.TOTAL, Scope.MONTH, Scope.DAY):
        return cap.left
    step = max(1, cap.amount // 100)
    return cap.left // step * step


def _ranking(conn: Connection, revision: Revision) -> _Ranking:
    ranking = _rankings.get(conn.engine)
    if ranking and ranking.uses_left > 0:
        ranking.uses_left -= 1
        return ranking
    chosen = holding.preview(conn, revision)
    by_name = {each.figures.name: each for each in chosen.judgements}
    ranking = _Ranking(by_name, chosen.line, (len(by_name) - 1) // ALWAYS_FRESH_UP_TO)
    _rankings[conn.engine] = ranking
    return ranking


def _sentence(conn: Connection, name: str, revision: Revision) -> dict[str, object] | None:
    if (case := cases.open_case_of(conn, name)) is None:
        return None
    limits = revision.settings.population.appeals
    return {
        "reason": case.reason,
        "rounds_left": round(max(0, case.due - clock.rounds(conn)), 2),
        "may_appeal": cases.why_no_appeal(conn, name, limits) is None,
    }
