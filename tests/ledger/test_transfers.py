import pytest

from lamarck_ledger import events
from lamarck_ledger.dollars import to_nanos, to_text
from lamarck_ledger.money.accounts import ESCROW, OUTSIDE, OWNER, TREASURY, available, wallet
from lamarck_ledger.money.holds import settle
from lamarck_ledger.money.journal import InvalidEntry, KeyReused, Kind
from lamarck_ledger.money.transfers import InsufficientFunds, return_estate, transfer
from lamarck_ledger.verify import verify
from tests.ledger.calls import DOLLAR, take
from tests.support.database import fund

ADA = wallet("ada")
GRANT = {"key": "k", "kind": Kind.GRANT, "source": TREASURY, "target": ADA, "amount": 5}


def test_a_repeat_changes_nothing_and_other_content_is_refused(db, clock):
    fund(db)
    first = db.write_sync(transfer, **GRANT)
    clock.advance(10)
    assert db.write_sync(transfer, **GRANT) == first
    for change in ({"amount": 6}, {"target": wallet("bob")}, {"kind": Kind.SEED}, {"memo": "x"}):
        with pytest.raises(KeyReused):
            db.write_sync(transfer, **GRANT | change)
    db.write_sync(take, 1, key="held")
    with pytest.raises(KeyReused):
        db.write_sync(transfer, **GRANT | {"key": "held"})
    assert db.read_sync(available, ADA) == 4


def test_bad_amounts_and_routes_are_refused(db):
    fund(db, wallets={"ada": 100})
    for change in (
        *({"amount": amount} for amount in (-1, 1.0, True, "5", 10**19)),
        {"source": OWNER},
        {"source": OUTSIDE},
        {"target": "ada"},
        {"agent": 7},
        {"kind": "windfall"},
        {"kind": Kind.MODEL},
        {"kind": Kind.BOUNTY, "source": wallet("bob")},
        {"kind": Kind.GIFT, "source": ADA},
    ):
        with pytest.raises(InvalidEntry):
            db.write_sync(transfer, **GRANT | change)
    with pytest.raises(InsufficientFunds):
        db.write_sync(transfer, **GRANT | {"kind": Kind.BOUNTY, "source": ESCROW})
    db.write_sync(transfer, **GRANT)
    assert db.read_sync(available, ADA) == 105


def test_held_money_cannot_be_moved(db):
    fund(db, wallets={"ada": 100})
    db.write_sync(take, 70)
    rent = {"key": "rent", "kind": Kind.RENT, "source": ADA, "target": TREASURY}
    with pytest.raises(InsufficientFunds, match="lamarck grant ada"):
        db.write_sync(transfer, **rent, amount=31)
    db.write_sync(transfer, **rent, amount=30)


def test_what_a_late_settlement_leaves_is_collected_by_a_second_estate(db):
    fund(db, "1", {"ada": 100})
    in_flight = db.write_sync(take, 70)
    assert [db.write_sync(return_estate, "ada") for _ in range(2)] == [30, 0]
    db.write_sync(settle, in_flight, 40)
    assert [db.write_sync(return_estate, "ada") for _ in range(2)] == [30, 0]
    assert db.read_sync(available, TREASURY) == DOLLAR - 40
    assert db.read_sync(verify).ok


def test_the_treasury_follows_the_total_up_and_down(db):
    fund(db, "10", {"ada": 4 * DOLLAR})
    for total, treasury in [("10", 6), ("12", 8), ("10", 6), ("1", 0), ("1", 0), ("10", 6)]:
        fund(db, total)
        assert db.read_sync(available, TREASURY) == treasury * DOLLAR
    assert len(db.read_sync(events.after, 0, kinds=["budget.set"])) == 5


@pytest.mark.parametrize("nanos", [0, 1, 10**7, 1_234_567_891, 10**17])
def test_dollars_survive_being_written_and_read(nanos):
    assert to_nanos(to_text(nanos)) == nanos


@pytest.mark.parametrize("text", ["", "1,50", "-1", "nan", "1e9", "0.0000000001", True, None])
def test_doubtful_dollars_are_refused(text):
    with pytest.raises(ValueError, match=r"dollars|decimal"):
        to_nanos(text)
