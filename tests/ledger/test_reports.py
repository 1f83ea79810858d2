import csv
import io
import json
from datetime import date

import pytest

from lamarck_ledger.money import export
from lamarck_ledger.money.accounts import TREASURY, wallet
from lamarck_ledger.money.holds import Spender, settle
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.pages import entries
from lamarck_ledger.money.statements import Line, burn, statement
from lamarck_ledger.money.transfers import transfer
from tests.ledger.calls import DAY, NOON, spend, spender, take
from tests.support.database import fund


@pytest.fixture(autouse=True)
def history(db, clock):
    clock.set(NOON)
    fund(db, wallets={"ada": 1000, "bob": 1000})
    db.write_sync(spend, 10)
    db.write_sync(spend, 20, spender("bob", run="bobs"), model="local:7b", notional=True)
    clock.advance(DAY)
    db.write_sync(spend, 40)
    clock.advance(7200)
    db.write_sync(spend, 5, Spender(TREASURY, None, None, None))
    db.write_sync(settle, db.write_sync(take, 99), 0)


def give(db, memo=""):
    route = {"source": wallet("ada"), "target": wallet("bob")}
    db.write_sync(transfer, key=f"k{memo}", kind=Kind.GIFT, **route, amount=1, memo=memo)


def test_statements(db):
    def lines(by, **only):
        return [line[:4] for line in db.read_sync(statement, by, **only)]

    assert db.read_sync(statement, "agent")[0] == Line("ada", 50, 0, 2, 200, 20, 80, 10)
    assert lines("agent") == [("ada", 50, 0, 2), ("bob", 0, 20, 1), ("", 5, 0, 1)]
    assert lines("lineage") == [("ada", 50, 20, 3), ("", 5, 0, 1)]
    assert lines("model") == [("default", 55, 0, 3), ("local:7b", 0, 20, 1)]
    assert lines("day") == [("2027-01-03", 10, 20, 2), ("2027-01-04", 45, 0, 2)]
    assert lines("day", agent="bob") == [("2027-01-03", 0, 20, 1)]
    assert lines("agent", since=date(2027, 1, 4)) == [("ada", 40, 0, 1), ("", 5, 0, 1)]
    assert lines("agent", since=date(2027, 1, 1)) == lines("agent")
    assert lines("model", until=date(2027, 1, 3)) == [("local:7b", 0, 20, 1), ("default", 10, 0, 1)]
    assert [line[:2] for line in db.read_sync(burn, 3)] == [
        ("2027-01-04T12", 40),
        ("2027-01-04T13", 0),
        ("2027-01-04T14", 5),
    ]


def test_pages_of_entries(db):
    def ids(**only):
        return [entry.id for entry in db.read_sync(entries, **only)]

    give(db)
    assert ids(limit=2) + ids(before=8, limit=2) == [9, 8, 7, 6]
    assert ids(after=2, limit=2) == [3, 4]
    assert ids(agent="ada") == [9, 8, 6, 4, 2]
    assert ids(agent="bob", limit=2) == [9, 5]
    assert ids(agent="ada", kind=Kind.MODEL, before=8) == [6, 4]
    assert (ids(kind=Kind.SEED), ids(run="bobs"), ids(lineage="ada")) == ([3, 2], [5], [8, 6, 5, 4])


def test_json_export_is_whole_exact_and_of_one_moment(db, monkeypatch):
    monkeypatch.setattr(export, "PAGE_ENTRIES", 3)
    pieces = export.export_entries(db, "json")
    start = next(pieces) + next(pieces)
    give(db)
    records = json.loads(start + "".join(pieces))
    assert [record["id"] for record in records] == list(range(1, 9))
    expected = {"at": "2027-01-03T12:00:00.000+00:00", "amount": "0.00000002", "notional": True}
    assert records[4].items() >= expected.items()
    assert json.loads("".join(export.export_entries(db, "json", agent="nobody"))) == []
    assert json.loads(export.export_statement([], "json")) == []


def test_text_stays_text_in_a_spreadsheet(db):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\ufeff=1", "＝1"]
    plain = ['a,"b"\nc', "x;=1", "é"]
    for memo in formulas + plain:
        give(db, memo)
    text = "".join(export.export_entries(db, "csv", kind=Kind.GIFT))
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert [row["memo"] for row in rows] == ["'" + memo for memo in formulas] + plain
    assert rows[0]["amount"] == "0.000000001"
    assert '"\'=cmd","0.00"' in export.export_statement([Line("=cmd")], "csv")
