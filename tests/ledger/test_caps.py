import asyncio

import pytest

from lamarck_ledger import flags
from lamarck_ledger.budget import cap_report, set_cap
from lamarck_ledger.money.accounts import OUTSIDE, TREASURY, wallet
from lamarck_ledger.money.caps import OverBudget
from lamarck_ledger.money.holds import Spender, settle
from lamarck_ledger.money.journal import InvalidEntry, Kind
from lamarck_ledger.money.statements import totals
from lamarck_ledger.money.transfers import transfer
from lamarck_ledger.verify import verify
from tests.ledger.calls import DAY, DOLLAR, NOON, spend, spender, take
from tests.support.database import fund

RICH = {"ada": 400 * DOLLAR, "bob": 400 * DOLLAR}
TEN = 10 * DOLLAR


@pytest.fixture(autouse=True)
def at_noon(clock):
    clock.set(NOON)


def alerts(db):
    raised = reversed(db.read_sync(flags.list_flags, open_only=False))
    return [(flag.facts["scope"], flag.facts["percent"], flag.count) for flag in raised]


@pytest.mark.parametrize(
    ("scope", "settings", "command"),
    [
        ("wallet", {}, "lamarck grant ada"),
        ("total", {"total": 10}, "budget.total"),
        ("month", {"per_month": 10}, "budget.per_month"),
        ("day", {"per_day": 10}, "budget.per_day"),
        ("lineage", {"per_lineage": 10}, "budget.per_lineage"),
        ("agent", {"per_agent": 10}, "budget.per_agent"),
        ("episode", {}, "budget.per_episode"),
        ("subagent", {}, "/subagents"),
    ],
)
async def test_200_calls_at_once_under_a_cap_that_covers_ten(db, scope, settings, command):
    fund(db, 1000, {"ada": TEN} if scope == "wallet" else RICH)
    fund(db, **{"total": 1000} | settings)

    async def call(number):
        shared = scope in ("total", "month", "day", "lineage")
        limits = {
            "episode": (("root", TEN), (f"child{number}", TEN)),
            "subagent": (("root", None), ("child", TEN)),
        }
        who = spender("bob" if shared and number % 2 else "ada", limits=limits.get(scope, ()))
        await db.write(settle, await db.write(take, DOLLAR, who), DOLLAR)

    outcomes = await asyncio.gather(*map(call, range(200)), return_exceptions=True)
    refusals = [each for each in outcomes if each is not None]
    assert len(refusals) == 190
    assert all(each.scope == scope and command in str(each) for each in refusals)
    assert db.read_sync(totals).spent == TEN
    assert db.read_sync(verify).ok


def test_nothing_is_spent_before_a_budget_is_applied(db):
    paid = {"kind": Kind.PAYMENT, "source": OUTSIDE, "target": wallet("ada"), "amount": 5}
    db.write_sync(transfer, key="paid", **paid)
    with pytest.raises(OverBudget, match="total budget"):
        db.write_sync(take, 1)
    fund(db)
    db.write_sync(take, 1)


def test_a_cap_lowered_below_what_is_spent_stops_the_next_call(db):
    fund(db, 1000, RICH)
    db.write_sync(spend, 5 * DOLLAR, notional=True)
    fund(db, 1000, per_day=4)
    with pytest.raises(OverBudget, match="daily cap for 2027-01-03"):
        db.write_sync(take, 1)
    fund(db, 1000, per_day=6)
    db.write_sync(spend, DOLLAR)


def test_a_call_counts_in_the_day_that_it_began(db, clock):
    fund(db, 1000, RICH, per_day=10)
    clock.set(NOON + DAY / 2 - 1)
    late = db.write_sync(take, TEN)
    clock.advance(1)
    db.write_sync(settle, late, TEN)
    db.write_sync(spend, TEN)
    with pytest.raises(OverBudget, match="2027-01-04"):
        db.write_sync(take, 1)
    assert db.read_sync(verify).ok


def test_an_own_cap_replaces_the_default_and_the_platform_has_neither(db):
    fund(db, 1000, RICH, per_agent=1, per_lineage=50)
    db.write_sync(set_cap, "agent", "ada", TEN)
    db.write_sync(spend, TEN)
    db.write_sync(spend, 60 * DOLLAR, Spender(TREASURY, None, None, None))
    with pytest.raises(OverBudget, match="lamarck cap agent ada"):
        db.write_sync(take, 1)
    with pytest.raises(OverBudget, match=r"budget\.per_agent"):
        db.write_sync(take, 2 * DOLLAR, spender("bob"))
    db.write_sync(set_cap, "agent", "ada", None)
    report = [(cap.scope, cap.name, cap.left // DOLLAR) for cap in db.read_sync(cap_report)]
    assert report == [("total", "", 930), ("lineage", "ada", 40), ("agent", "ada", -9)]
    with pytest.raises(InvalidEntry):
        db.write_sync(set_cap, "total", "", TEN)


def test_payments_raise_the_total_only_with_reinvest(db):
    fund(db, 10, {"ada": TEN})
    paid = {"kind": Kind.PAYMENT, "source": OUTSIDE, "target": wallet("ada"), "amount": TEN}
    db.write_sync(transfer, key="paid", **paid)
    db.write_sync(spend, TEN)
    with pytest.raises(OverBudget, match="total budget"):
        db.write_sync(take, 1)
    fund(db, 10, reinvest=True)
    db.write_sync(spend, TEN)


def test_alerts_come_once_for_each_cap_period_and_level(db, clock):
    fund(db, 1000, RICH, per_day=10)
    db.write_sync(spend, 8 * DOLLAR - 1)
    assert alerts(db) == []
    db.write_sync(spend, 1)
    db.write_sync(flags.resolve, 1)
    db.write_sync(spend, DOLLAR)
    assert alerts(db) == [("day", 80, 1)]
    db.write_sync(spend, DOLLAR)
    with pytest.raises(OverBudget):
        db.write_sync(take, 1)
    assert alerts(db) == [("day", 80, 1), ("day", 100, 1)]
    clock.advance(DAY)
    db.write_sync(spend, 9 * DOLLAR)
    fund(db, 1000, per_day=11)
    assert alerts(db)[2:] == [("day", 80, 1), ("day", 80, 1)]


def test_a_cap_that_refuses_a_call_is_reached_unless_only_holds_are_in_the_way(db):
    fund(db, 1000, RICH, per_month=10)
    in_flight = db.write_sync(take, 6 * DOLLAR)
    with pytest.raises(OverBudget):
        db.write_sync(take, 6 * DOLLAR)
    assert alerts(db) == []
    db.write_sync(settle, in_flight, 6 * DOLLAR)
    with pytest.raises(OverBudget):
        db.write_sync(take, 6 * DOLLAR)
    assert alerts(db) == [("month", 100, 1)]


def test_one_flag_counts_an_agents_episodes_at_their_cap(db):
    fund(db, 1000, RICH)
    for episode in "abc":
        who = spender(limits=((episode, 100), (episode + "-child", 100)))
        db.write_sync(spend, 90, who)
        db.write_sync(spend, 10, who)
    assert alerts(db) == [("episode", 80, 3), ("episode", 100, 3)]
