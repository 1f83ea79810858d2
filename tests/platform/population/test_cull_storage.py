"""A cull's SQL, on SQLite and on PostgreSQL."""

from lamarck.agents import records
from lamarck.population import clock
from lamarck.population.culls import cases, fitness, holding
from lamarck.population.scoreboard import scoreboard
from lamarck.settings.live import Revision
from lamarck_ledger.budget import apply_budget
from lamarck_ledger.money.accounts import TREASURY, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer
from tests.support.postgres import database_url, postgres

__all__ = ["database_url", "postgres"]

DOLLAR = 10**9
RULES = Revision.of(
    """
    budget: {total: 100000}
    models: {default: {api: openai, base_url: "http://localhost/v1", name: unused,
                       price: {input: 1, output: 2}}}
    population: {preset: standing, culls: {make_room: true}, seed: 1}
    """,
    "Be good.",
)


def populate(conn, count):
    apply_budget(conn, RULES.settings.budget)
    for number in range(count):
        name = records.create(conn, f"a{number}", parent=None, origin="founder").name
        fitness.begin(conn, name)
        for kind, dollars in ((Kind.SEED, 1), (Kind.BOUNTY, 8 * (number % 40))):
            route = {"source": TREASURY, "target": wallet(name), "amount": dollars * DOLLAR}
            transfer(conn, key=f"{kind}:{name}", kind=kind, **route)
    clock.advance(conn, RULES)
    clock.skip(conn, 4)


def test_a_cull_condemns_fades_and_waits_for_a_plea(db):
    db.write_sync(populate, 40)
    assert db.read_sync(holding.is_due, RULES)
    assert db.read_sync(scoreboard, "a39", RULES)["fitness"] == "78.00"
    db.write_sync(holding.hold, RULES, "platform")
    db.write_sync(cases.plead, "a0", "Spare me.", RULES.settings.population.appeals)
    assert db.read_sync(cases.ripe, False) == []

    db.write_sync(clock.skip, 1)
    ripe = [case.agent for case in db.read_sync(cases.ripe, False)]
    assert ripe == [f"a{number}" for number in range(9, 0, -1)]
    assert [case.agent for case in db.read_sync(cases.to_be_heard)] == ["a0"]
    best = db.read_sync(fitness.field, RULES)[0]
    assert (best.name, best.earned, best.rounds, best.age) == ("a39", 156 * DOLLAR, 3, 5)
    assert db.read_sync(scoreboard, "a0", RULES)["condemned"]["may_appeal"]
