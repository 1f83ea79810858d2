"""The one transaction that makes an agent: all of it happens, or none."""

from dataclasses import dataclass

from sqlalchemy import Connection

from lamarck.agents import inbox, records
from lamarck.agents.records import Agent
from lamarck.episodes import verdicts
from lamarck.genomes import versions
from lamarck.genomes.versions import Draft
from lamarck.mutation.knobs import Values
from lamarck.mutation.mutator import Attempt, Fate
from lamarck.population.births import intents, requests, rules
from lamarck.population.births.order import Order
from lamarck.population.births.scrubbing import scrub_prose
from lamarck.population.births.tables import births, mutations
from lamarck.population.culls import fitness
from lamarck.settings.live import Revision
from lamarck_ledger import events
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money.accounts import TREASURY, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer


@dataclass(frozen=True)
class Newborn:
    draft: Draft
    source: str | None  # Its parent, or the agent that a founder was copied from.
    origin: str
    knobs: Values
    behaviour: str
    self_tested: bool
    set_aside: str | None
    attempts: tuple[Attempt, ...]
    random_seed: int


def deliver(conn: Connection, order: Order, newborn: Newborn, revision: Revision) -> Agent:
    price = rules.check(conn, order, revision)
    parent = records.get(conn, order.parent) if order.parent else None
    agent = records.create(conn, newborn.draft.agent, parent=parent, origin=newborn.origin)
    versions.add(conn, newborn.draft)
    fitness.begin(conn, agent.name)
    transfer(
        conn,
        key=f"birth:{agent.name}",
        kind=Kind.SEED if price.payer == TREASURY else Kind.BIRTH,
        source=price.payer,
        target=wallet(agent.name),
        amount=price.seed,
        agent=agent.name,
        lineage=agent.lineage,
    )
    conn.execute(
        births.insert().values(
            agent=agent.name,
            parent=order.parent,
            parent_episodes=parent.episodes if parent else None,
            default_seed=price.seed if price.from_the_quarter else 0,
            behaviour=newborn.behaviour,
            knobs=dict(newborn.knobs),
        )
    )
    facts = {
        "parent": order.parent,
        "origin": agent.origin,
        "seed": to_text(price.seed),
        "source": newborn.source,
        "version": newborn.draft.commit,
    }
    events.record(conn, "agent.born", actor=order.by, agent=agent.name, facts=facts)
    _record_mutations(conn, agent.name, newborn)
    if newborn.self_tested:
        verdicts.put(conn, agent.name, newborn.draft.harness_hash, verdicts.Verdict(True))
    # Otherwise refounding would be a way around the owner's hold on the champion's edits.
    if (
        not parent
        and newborn.source
        and records.get(conn, newborn.source).auto_apply_patches is False
    ):
        records.set_auto_apply(conn, agent.name, False)
    _tell(conn, agent, order, newborn, price.seed)
    if parent and order.by == "agent":
        requests.forget(conn, parent.name)
    intents.end(conn, agent.name)
    return records.get(conn, agent.name)


def _record_mutations(conn: Connection, name: str, newborn: Newborn) -> None:
    for attempt in newborn.attempts:
        facts = {
            "operator": attempt.operator,
            "fate": attempt.fate,
            "summary": attempt.summary,
            "random_seed": newborn.random_seed,
        }
        conn.execute(mutations.insert().values(agent=name, source=newborn.source, **facts))
        if attempt.fate is not Fate.INAPPLICABLE:
            kind = "mutation.kept" if attempt.fate is Fate.KEPT else "mutation.dropped"
            text = attempt.reason or None
            events.record(conn, kind, actor="platform", agent=name, facts=facts, text=text)


def _tell(conn: Connection, agent: Agent, order: Order, newborn: Newborn, seed: int) -> None:
    if newborn.set_aside:
        inbox.post(conn, agent.name, "fallback", newborn.set_aside)
    if agent.parent is None:
        return
    news = f"with ${to_text(seed)} ({agent.origin})"
    inbox.post(conn, agent.name, "birth", f"You were born to {agent.parent} {news}.")
    inbox.post(conn, agent.parent, "birth", f"Your child {agent.name} was born {news}.")
    if order.letter.strip():
        inbox.post(conn, agent.name, "letter", scrub_prose(order.letter))
