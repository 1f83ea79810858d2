"""Whether a birth may happen, and what it costs. They are checked again inside its transaction."""

import math
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from lamarck.agents import records
from lamarck.agents.records import Agent, Status, agents
from lamarck.population.births import seeds
from lamarck.population.births.order import Order, Refused
from lamarck.population.births.tables import births
from lamarck.population.culls import cases
from lamarck.population.settings import PopulationSettings
from lamarck.settings.live import Revision
from lamarck_ledger.db import now
from lamarck_ledger.dollars import to_text
from lamarck_ledger.events import Actor
from lamarck_ledger.money.accounts import TREASURY, available, wallet
from lamarck_ledger.money.transfers import InsufficientFunds

STANDING_COOLDOWN_HOURS = 72
EXPERIMENT_COOLDOWN_EPISODES = 3
_LAST_CHILD = (
    select(agents.c.born_at, births.c.parent_episodes)
    .join_from(births, agents, births.c.agent == agents.c.name)
    .where(births.c.parent == bindparam("parent"))
    .order_by(births.c.id.desc())
    .limit(1)
)


@dataclass(frozen=True)
class Price:
    payer: str
    seed: int
    from_the_quarter: bool = False


def obstacle(conn: Connection, name: str, revision: Revision, by: Actor = "platform") -> str | None:
    """Why this agent may not have a child now, or None if it may."""
    try:
        check(conn, Order(by, parent=name), revision)
    except Refused as refusal:
        return str(refusal)
    return None


def check(conn: Connection, order: Order, revision: Revision) -> Price:
    """The owner needs only a living parent and the money. Everyone else obeys every rule."""
    population, by_owner = revision.settings.population, order.by == "owner"
    parent = None if order.parent is None else records.get(conn, order.parent)
    fertile = (Status.ALIVE, Status.SUSPENDED) if by_owner else (Status.ALIVE,)
    if parent and parent.status not in fertile:
        raise Refused(f"{parent.name} is {parent.status}, so it cannot have a child.")
    if not by_owner:
        # Otherwise a child would carry off the estate, and the lineage would shrug off the cull.
        if parent and cases.open_case_of(conn, parent.name):
            raise Refused(f"{parent.name} is condemned, so it cannot have a child.")
        if parent:
            _require_rested(conn, parent, population)
        _require_room(conn, parent, population)

    price = _price(conn, order, revision)
    if price.seed and (free := available(conn, price.payer)) < price.seed:
        raise Refused(str(InsufficientFunds(price.payer, free, price.seed)))
    if not by_owner and price.seed < (least := seeds.least_seed(revision)):
        how = "Default seeds have used up their quarter of budget.total."
        if parent:
            how = "Unless it names a seed, a parent gives at most half of its balance."
        raise Refused(
            f"A newborn needs ${to_text(least)}, and would get ${to_text(price.seed)}. {how}"
        )
    return price


def cooldown_left(
    population: PopulationSettings, hours_passed: float, episodes_passed: int
) -> str | None:
    hours, episodes = population.births.cooldown_hours, population.births.cooldown_episodes
    if hours is None and episodes is None:
        if population.preset == "standing":
            hours = STANDING_COOLDOWN_HOURS
        else:
            episodes = EXPERIMENT_COOLDOWN_EPISODES
    if hours and hours_passed < hours:
        left = math.ceil((hours - hours_passed) * 10) / 10
        return f"{left:g} more hours (population.births.cooldown_hours)"
    if episodes and episodes_passed < episodes:
        return f"{episodes - episodes_passed} more episodes (population.births.cooldown_episodes)"
    return None


def _price(conn: Connection, order: Order, revision: Revision) -> Price:
    if order.parent is not None:
        default = seeds.child_seed(conn, order.parent, revision)
        # In an experiment the best parent is often the one that has been made to work the most.
        is_bred = order.by == "platform" and revision.settings.population.preset == "experiment"
        if is_bred and order.seed is None and default < revision.economy.seed:
            subsidy = seeds.founder_seed(conn, revision, 1)
            if subsidy > default:
                return Price(TREASURY, subsidy, True)
        return Price(wallet(order.parent), default if order.seed is None else order.seed)
    chosen = revision.settings.population.seed if order.seed is None else order.seed
    if chosen is not None:
        return Price(TREASURY, chosen)
    return Price(TREASURY, seeds.founder_seed(conn, revision, order.founders_left), True)


def _require_rested(conn: Connection, parent: Agent, population: PopulationSettings) -> None:
    last_child = conn.execute(_LAST_CHILD, {"parent": parent.name}).first()
    if last_child is None and parent.parent is None:
        return
    # A child counts from its own birth, or a chain of newborns would outrun any cooldown.
    since, episodes = last_child or (parent.born_at, 0)
    if left := cooldown_left(population, (now(conn) - since) / 3600, parent.episodes - episodes):
        raise Refused(f"{parent.name} may have a child after {left}.")


def _require_room(conn: Connection, parent: Agent | None, population: PopulationSettings) -> None:
    if records.count_living(conn) >= population.max_alive:
        raise Refused(f"The colony is full: population.max_alive is {population.max_alive}.")
    most = population.births.max_per_lineage
    if parent and most is not None:
        relatives = agents.c.lineage == parent.lineage, agents.c.status != Status.DEAD
        if conn.execute(select(func.count()).where(*relatives)).scalar_one() >= most:
            raise Refused(f"The lineage is full: population.births.max_per_lineage is {most}.")
