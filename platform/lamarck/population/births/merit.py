"""Whole lives compared, the dead's too: who is the champion, and did a child beat its parent."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.records import Agent
from lamarck.jobs import board
from lamarck.jobs.records import Score
from lamarck_ledger.money.accounts import Standing, standings, wallet

JOBS_TO_BE_PROVEN = 3


@dataclass(frozen=True, slots=True)
class Merit:
    agent: Agent
    passed: int
    tried: int
    earned: int
    spent: int

    @property
    def proven(self) -> bool:
        return self.tried >= JOBS_TO_BE_PROVEN

    @property
    def worth(self) -> tuple[bool, float]:
        """Earners first, then by gain for each episode. The extra one discounts a lucky start."""
        return self.earned > 0, (self.earned - self.spent) / (self.agent.episodes + 1)

    def beats(self, other: "Merit") -> bool:
        return self.worth > other.worth


def of_all(conn: Connection) -> dict[str, Merit]:
    money, scores = standings(conn), board.scores(conn)
    penniless, untried = Standing(), Score(0, 0)
    merits = {}
    for agent in records.listing(conn):
        own, score = money.get(wallet(agent.name), penniless), scores.get(agent.name, untried)
        spent = own.spent + own.spent_notional
        merits[agent.name] = Merit(agent, score.passed, score.tried, own.earned, spent)
    return merits


def best_first(merits: Mapping[str, Merit]) -> list[Merit]:
    return sorted(merits.values(), key=lambda merit: merit.worth, reverse=True)


def champion(conn: Connection) -> str | None:
    best = max(of_all(conn).values(), key=lambda merit: merit.worth, default=None)
    return best.agent.name if best and best.earned else None
