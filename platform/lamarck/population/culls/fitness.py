"""Fitness: verified earnings against spending. Seeds, grants and gifts are neither."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, bindparam, func, select

from lamarck.agents.records import Status, agents
from lamarck.population import clock
from lamarck.population.culls.tables import lives
from lamarck.settings.live import Revision
from lamarck_ledger.money import metering
from lamarck_ledger.money.accounts import PAYER, WALLET
from lamarck_ledger.money.tables import accounts, meters


@dataclass(slots=True)
class Figures:
    """Amounts are nano-dollars. All but the balance and the age fade by half at each cull."""

    name: str
    lineage: str
    suspended: bool
    protected: bool
    balance: int
    earned: int
    spent: int  # On model calls, notional ones included.
    rent: int
    episodes: float
    rounds: float
    age: float
    spared_for: float  # Rounds left of a reprieve.
    fitness: int

    @property
    def burn(self) -> int:
        """What it pays out in a round."""
        return round((self.spent + self.rent) / max(1, self.rounds))

    @property
    def merit(self) -> tuple[bool, int]:
        """Where all work is done at a loss, doing none must still not come first."""
        return self.earned > 0, self.fitness


def _or_zero(column: ColumnElement[Any]) -> ColumnElement[Any]:
    return func.coalesce(column, 0)


_FIGURES = select(
    agents.c.name,
    agents.c.lineage,
    agents.c.status,
    agents.c.protected,
    _or_zero(accounts.c.balance),
    _or_zero(accounts.c.earned) - _or_zero(lives.c.past_earned),
    _or_zero(meters.c.spent + meters.c.spent_notional) - _or_zero(lives.c.past_spent),
    _or_zero(accounts.c.rent) - _or_zero(lives.c.past_rent),
    agents.c.episodes - _or_zero(lives.c.past_episodes),
    _or_zero(lives.c.past_rounds),
    _or_zero(lives.c.born),
    _or_zero(lives.c.spared_until),
).select_from(
    agents.outerjoin(lives, lives.c.agent == agents.c.name)
    .outerjoin(accounts, accounts.c.name == WALLET + agents.c.name)
    .outerjoin(meters, meters.c.key == PAYER + WALLET + agents.c.name)
)
_OF_ONE = _FIGURES.where(agents.c.name == bindparam("name"))
_OF_THE_LIVING = _FIGURES.where(agents.c.status.in_([Status.ALIVE, Status.SUSPENDED])).order_by(
    agents.c.id.desc()
)


def field(conn: Connection, revision: Revision) -> list[Figures]:
    """The living, best first. Among equals the younger comes first, having had fewer chances."""
    return sorted(_read(conn, revision, _OF_THE_LIVING), key=lambda each: each.merit, reverse=True)


def figures(conn: Connection, name: str, revision: Revision) -> Figures:
    return _read(conn, revision, _OF_ONE, name=name)[0]


def begin(conn: Connection, name: str) -> None:
    conn.execute(lives.insert().values(agent=name, born=clock.rounds(conn), spared_until=0))


def spare(conn: Connection, name: str, until: float) -> None:
    conn.execute(lives.update().where(lives.c.agent == name).values(spared_until=until))


def fade(conn: Connection, everyone: list[Figures]) -> None:
    """Halves the weight of the past, so that nobody can live on what it once earned."""
    totals = ("earned", "spent", "rent", "episodes", "rounds")
    grown = {f"past_{total}": lives.c[f"past_{total}"] + bindparam(total) for total in totals}
    halves = [
        {
            "name": each.name,
            "earned": each.earned // 2,
            "spent": each.spent // 2,
            "rent": each.rent // 2,
            "episodes": each.episodes / 2,
            "rounds": each.rounds / 2,
        }
        for each in everyone
    ]
    if halves:
        conn.execute(lives.update().where(lives.c.agent == bindparam("name")).values(grown), halves)


def end(conn: Connection, name: str) -> None:
    conn.execute(lives.delete().where(lives.c.agent == name))


def _read(conn: Connection, revision: Revision, query: Executable, **values: str) -> list[Figures]:
    metering.flush(conn)
    time = clock.rounds(conn)
    by_the_clock = revision.settings.population.preset == "standing"
    found = []
    for row in conn.execute(query, values).all():
        name, lineage, status, protected, balance, earned, spent, rent, *times = row
        episodes, past_rounds, born, spared_until = times
        age = time - born
        rounds = age - past_rounds
        # In an experiment the scheduler decides who works how often, so it is the gain for each
        # episode that counts. The extra episode discounts a lucky start.
        if by_the_clock:
            fitness = (earned - spent - rent) / max(1, rounds)
        else:
            fitness = (earned - spent) / (episodes + 1)
        who = name, lineage, status == Status.SUSPENDED, protected
        money = balance, earned, spent, rent
        spared_for = max(0, spared_until - time)
        found.append(Figures(*who, *money, episodes, rounds, age, spared_for, round(fitness)))
    return found
