from dataclasses import replace

import pytest

from lamarck_ledger import flags
from lamarck_ledger.errors import Conflict, NotFound
from lamarck_ledger.money.accounts import Standing, standing, wallet
from lamarck_ledger.money.caps import OverBudget
from lamarck_ledger.money.holds import (
    Settlement,
    Spender,
    Usage,
    expire_holds,
    settle,
    spent_in_run,
    spent_under,
)
from lamarck_ledger.money.journal import InvalidEntry, KeyReused
from lamarck_ledger.verify import verify
from tests.ledger.calls import spend, spender, take
from tests.support.database import fund


@pytest.fixture(autouse=True)
def funded(db):
    fund(db, wallets={"ada": 100})
    yield
    assert db.read_sync(verify).problems == []


def ada(db):
    return db.read_sync(standing, wallet("ada"))


def test_a_hold_shrinks_to_what_fits_but_not_below_its_minimum(db):
    first = db.write_sync(take, 70)
    with pytest.raises(OverBudget, match="in flight") as waiting:
        db.write_sync(take, 70, minimum=31)
    with pytest.raises(OverBudget, match="lamarck grant ada") as hopeless:
        db.write_sync(take, 101)
    assert (waiting.value.would_fit_later, hopeless.value.would_fit_later) == (True, False)
    assert db.write_sync(take, 70, minimum=30).amount == 30
    assert db.write_sync(settle, first, 20) == Settlement(20, over_hold=False)
    assert ada(db) == Standing(balance=80, held=30, spent=20)


def test_a_hold_resolves_exactly_once(db):
    held = db.write_sync(take, 50, key="call")
    assert db.write_sync(take, 50, key="call") == held
    with pytest.raises(KeyReused):
        db.write_sync(take, 51, key="call")
    with pytest.raises(NotFound):
        db.write_sync(settle, replace(held, amount=5), 5)
    assert db.write_sync(settle, held, 20, Usage(3)) == db.write_sync(settle, held, 20, Usage(3))
    for other in ((21, Usage(3)), (0,), (20, Usage(4))):
        with pytest.raises(KeyReused):
            db.write_sync(settle, held, *other)
    with pytest.raises(Conflict, match="settled"):
        db.write_sync(take, 50, key="call")
    assert db.write_sync(expire_holds, everything=True) == []
    assert ada(db) == Standing(balance=80, spent=20)


def test_a_hold_cannot_be_settled_against_another_payer(db):
    held = db.write_sync(take, 50)
    with pytest.raises(NotFound):
        db.write_sync(settle, replace(held, spender=spender("bob")), 5)
    assert ada(db) == Standing(balance=100, held=50)


def test_an_abandoned_hold_is_charged_in_full_and_flagged(db, clock):
    who = spender(limits=(("permit", 90), ("child", None)))
    lost = db.write_sync(take, 40, who, lease_seconds=1000)
    alive = db.write_sync(take, 10, lease_seconds=5000)
    assert db.write_sync(expire_holds) == []
    clock.advance(1001)
    assert db.write_sync(expire_holds) == [lost]
    assert [flag.kind for flag in db.read_sync(flags.list_flags)] == ["hold_abandoned"]

    assert db.write_sync(settle, lost, 5) == Settlement(40, over_hold=False, abandoned=True)
    assert ada(db) == Standing(balance=60, held=10, spent=40)
    assert db.write_sync(expire_holds, everything=True) == [alive]
    for _ in range(2):
        assert db.write_sync(settle, alive, 15) == Settlement(15, over_hold=True, abandoned=True)
    assert ada(db) == Standing(balance=45, spent=55)


def test_a_bill_above_the_hold_is_recorded_truthfully(db):
    assert db.write_sync(settle, db.write_sync(take, 90), 130).over_hold
    assert ada(db) == Standing(balance=-30, spent=130)
    with pytest.raises(OverBudget):
        db.write_sync(take, 1)


def test_notional_money_counts_but_is_shown_apart(db):
    db.write_sync(spend, 60, notional=True)
    db.write_sync(spend, 30)
    assert ada(db) == Standing(balance=10, spent=30, spent_notional=60)
    assert [db.read_sync(spent_in_run, run) for run in ("run", "other")] == [90, 0]


def test_impossible_requests_are_refused(db):
    for amount, who, changes in [
        (-1, None, {}),
        (5, None, {"minimum": 6}),
        (5, None, {"minimum": -1}),
        (5, None, {"lease_seconds": float("nan")}),
        (5, Spender("escrow", None, None, None), {}),
        (5, spender(limits=(("same", 9), ("same", 9))), {}),
    ]:
        with pytest.raises(InvalidEntry):
            db.write_sync(take, amount, who, **changes)
    held = db.write_sync(take, 5)
    for bill in ((-1,), (1.5,), (1, Usage(-1))):
        with pytest.raises(InvalidEntry):
            db.write_sync(settle, held, *bill)
    db.write_sync(settle, held, 0)
    assert ada(db) == Standing(balance=100)


def test_a_patient_hold_is_made_smaller_only_by_what_is_spent(db):
    fund(db, wallets={"ada": 100})
    other = db.write_sync(take, 60)
    with pytest.raises(OverBudget) as refused:
        db.write_sync(take, 200, minimum=10, patient=True)
    assert refused.value.would_fit_later
    db.write_sync(settle, other, 30)
    assert db.write_sync(take, 200, minimum=10, patient=True).amount == 70


def test_spending_under_a_permit_includes_its_sub_agents(db):
    fund(db, wallets={"ada": 100})
    db.write_sync(spend, 5, spender(limits=(("top", 50),)))
    db.write_sync(spend, 7, spender(limits=(("top", 50), ("sub", 20))))
    assert [db.read_sync(spent_under, permit) for permit in ("top", "sub", "other")] == [12, 7, 0]
