import pytest

from lamarck_ledger.money import journal
from lamarck_ledger.money.accounts import TREASURY, available, standing, wallet
from lamarck_ledger.money.dues import Due, collect
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.verify import verify
from tests.support.database import fund


def test_more_dues_than_one_statement_holds_are_sealed_in_order(db):
    fund(db, wallets={"ada": 5000, "bob": 3})
    before, first = db.read_sync(available, TREASURY), db.write_sync(journal.chain.next_id)
    dues = [Due(name, name, 2) for _ in range(1100) for name in ("ada", "bob", "nobody")]
    db.write_sync(collect, Kind.RENT, dues)
    db.write_sync(collect, Kind.LEVY, [Due("bob", "bob", 1)])
    db.write_sync(collect, Kind.LEVY, [Due("ada", "ada", 1)])
    assert [db.read_sync(standing, wallet(name)).rent for name in ("ada", "bob")] == [2200, 3]
    assert db.read_sync(available, TREASURY) == before + 2204
    assert db.read_sync(journal.find, f"levy:{first + 1102}").id == first + 1102
    assert not db.read_sync(verify).problems


def test_a_write_that_fails_after_collecting_leaves_no_trace(db):
    def collect_and_fail(conn):
        collect(conn, Kind.RENT, [Due("ada", "ada", 2)])
        raise RuntimeError

    fund(db, wallets={"ada": 10})
    with pytest.raises(RuntimeError):
        db.write_sync(collect_and_fail)
    db.write_sync(collect, Kind.RENT, [Due("ada", "ada", 3)])
    assert db.read_sync(available, wallet("ada")) == 7
    assert not db.read_sync(verify).problems
