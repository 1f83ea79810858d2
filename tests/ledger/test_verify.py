import shutil

import pytest
from sqlalchemy.exc import DBAPIError

from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.errors import StorageError
from lamarck_ledger.money import tables
from lamarck_ledger.tables import events as events_table
from lamarck_ledger.verify import verify
from tests.ledger.calls import spend, spender, take
from tests.support.database import fund

CHAINS = ["ledger_entries", "events"]


def write_more(conn):
    spend(conn, 10, spender(limits=(("permit", None),)))
    events.record(conn, "thing", actor="agent", agent="ada", run="run")


@pytest.fixture(autouse=True)
def history(db):
    """Seven entries, six events and one open hold."""
    fund(db, wallets={"ada": 1000})
    for _ in range(5):
        db.write_sync(write_more)
    db.write_sync(take, 7)


def run_sql(db, *statements):
    with db.engine.begin() as conn:
        for statement in statements:
            conn.exec_driver_sql(statement)


def tamper(db, *statements):
    for table in CHAINS:
        if db.engine.dialect.name == "sqlite":
            actions = ("update", "delete", "insert")
            run_sql(db, *[f"DROP TRIGGER IF EXISTS {table}_guard_{each}" for each in actions])
        else:
            run_sql(db, f"DROP TRIGGER IF EXISTS {table}_guard ON {table}")
    run_sql(db, *statements)


def problems(db):
    result = db.read_sync(verify)
    assert result.ok == (not result.problems)
    return "\n".join(result.problems)


def test_the_database_refuses_to_change_history(db):
    for table in CHAINS:
        wholesale = f"TRUNCATE {table}"
        if db.engine.dialect.name == "sqlite":
            wholesale = f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}"
        for statement in (f"UPDATE {table} SET agent = 'x'", f"DELETE FROM {table}", wholesale):
            with pytest.raises(DBAPIError, match="append-only"):
                run_sql(db, statement)
    tamper(db)
    result = db.read_sync(verify)
    assert (result.ok, result.entries, result.events) == (True, 7, 6)


@pytest.mark.parametrize("table", [tables.entries, events_table], ids=CHAINS)
def test_an_edit_to_any_column_is_found(db, table):
    for column in list(table.c)[1:-1]:
        name = f'"{column.name}"'
        edit, undo = f"{name} + 1", f"{name} - 1"
        if column.type.python_type is str:
            edit, undo = f"'x' || {name}", f"substr({name}, 2)"
        tamper(db, f"UPDATE {table} SET {name} = {edit} WHERE id = 4")
        assert f"{table}: row 4 was edited" in problems(db), name
        run_sql(db, f"UPDATE {table} SET {name} = {undo} WHERE id = 4")
    assert problems(db) == ""


@pytest.mark.parametrize("table", CHAINS)
@pytest.mark.parametrize(
    ("statements", "found"),
    [
        (["DELETE FROM {t} WHERE id = 3"], "row 3 is missing"),
        (["DELETE FROM {t} WHERE id < 3"], "rows 1 to 2 are missing"),
        (["DELETE FROM {t}"], "cut short: rows 1 to"),
        (["UPDATE {t} SET id = -1 WHERE id = 1"], "row -1 was edited or moved"),
        (
            [
                f"UPDATE {{t}} SET id = {new} WHERE id = {old}"
                for old, new in [(3, 99), (4, 3), (99, 4)]
            ],
            "row 3 was edited or moved",
        ),
    ],
    ids=["removed", "beheaded", "emptied", "renumbered", "reordered"],
)
def test_removed_and_reordered_rows_are_found(db, table, statements, found):
    tamper(db, *[statement.format(t=table) for statement in statements])
    assert found in problems(db)


@pytest.mark.parametrize("table", CHAINS)
def test_a_truncation_still_shows_after_a_restart_and_more_writes(
    db, database_url, tmp_path, table
):
    tamper(db, f"DELETE FROM {table} WHERE id > 4")
    assert f"{table} was cut short: rows 5 to" in problems(db)
    db.close()
    restarted = Database(database_url, tmp_path / "keys")
    for _ in range(5):
        restarted.write_sync(write_more)
    assert f"{table}: rows 5 to" in problems(restarted)
    restarted.close()


def test_a_rewritten_ending_is_found_although_its_seals_are_good(db, tmp_path):
    keys = tmp_path / "keys"
    shutil.copytree(keys, tmp_path / "earlier")
    db.write_sync(events.record, "true", actor="owner")
    head = (keys / "events.head").read_bytes()
    tamper(db, "DELETE FROM events WHERE id = 7")
    shutil.copy(tmp_path / "earlier/events.head", keys)
    db.write_sync(events.record, "false", actor="owner")
    (keys / "events.head").write_bytes(head)
    assert "row 7 is not the one that was committed" in problems(db)
    db.write_sync(events.record, "later", actor="owner")
    assert "row 8 was edited" in problems(db)


def test_every_running_total_is_checked_against_the_replay(db):
    for table in (tables.accounts, tables.meters, tables.daily_spending, tables.holds):
        for column in table.c:
            if column.type.python_type is int and column.name not in ("cap", "asked", "minimum"):
                run_sql(db, f"UPDATE {table} SET {column.name} = {column.name} + 1")
                assert "but history gives" in problems(db), column
                run_sql(db, f"UPDATE {table} SET {column.name} = {column.name} - 1")
    assert problems(db) == ""
    run_sql(db, "DELETE FROM ledger_meters WHERE key = 'permit:permit'", "DELETE FROM ledger_holds")
    assert "meter permit:permit is missing" in problems(db)
    assert "amount held on total:" in problems(db)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_nonsense_in_a_row_is_reported_and_does_not_crash_the_check(db):
    tamper(
        db,
        "UPDATE ledger_entries SET amount = 'lots' WHERE id = 3",
        "UPDATE ledger_entries SET seal = 'text', agent = x'00ff' WHERE id = 5",
        "UPDATE ledger_holds SET terms = '{'",
    )
    for expected in ("row 3 makes no sense", "row 5 has a foreign seal", "ledger_holds"):
        assert expected in problems(db)


def test_writes_during_the_check_are_no_alarm(db):
    def check_an_old_snapshot(conn):
        events.latest_id(conn)
        db.write_sync(write_more)
        return verify(conn)

    result = db.read_sync(check_an_old_snapshot)
    assert (result.problems, result.entries) == ([], 7)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("?")])
def test_a_lost_head_is_reported_until_the_owner_accepts_it(db, tmp_path, damage):
    damage(tmp_path / "keys/events.head")
    assert "missing or damaged" in problems(db)
    db.write_sync(write_more)
    assert "was once lost" in problems(db)
    (tmp_path / "keys/events.head-was-lost").unlink()
    assert problems(db) == ""


@pytest.mark.parametrize("content", [None, b"short", bytes(32)], ids=["lost", "damaged", "another"])
def test_without_the_right_key_nothing_is_added(db, database_url, tmp_path, content):
    path = tmp_path / "keys/chain.key"
    key = path.read_bytes()
    assert path.stat().st_mode & 0o077 == 0
    path.unlink() if content is None else path.write_bytes(content)
    restarted = Database(database_url, tmp_path / "keys")
    assert problems(restarted)
    # A hold that could never be settled would let a call go unpaid.
    for write in (write_more, lambda conn: take(conn, 1)):
        with pytest.raises(StorageError, match="Restore"):
            restarted.write_sync(write)
    path.write_bytes(key)
    restarted.write_sync(write_more)
    assert problems(restarted) == ""
    restarted.close()
