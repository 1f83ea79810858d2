import asyncio

import pytest
from sqlalchemy import bindparam, insert, select

from lamarck_ledger import events, flags
from lamarck_ledger.db import Database, even_if_refused, install_guards, now
from lamarck_ledger.errors import StorageError
from lamarck_ledger.sql import Prepared
from lamarck_ledger.tables import event_texts
from lamarck_ledger.verify import verify
from tests.ledger.calls import behind_a_busy_writer


def note(conn, kind):
    return events.record(conn, kind, actor="platform")


def kinds(db):
    return [event.kind for event in db.read_sync(events.after, 0, limit=1000)]


async def test_a_failure_rolls_back_only_its_own_call_of_a_shared_commit(db):
    def raises(conn):
        note(conn, "lost")
        raise ValueError("no")

    def bad_sql(conn):
        note(conn, "lost")
        conn.exec_driver_sql("SELECT * FROM nowhere")

    commits = db.commits
    writes = [(note, "first"), (raises,), (bad_sql,), (note, "second")]
    tasks, leave, _ = await behind_a_busy_writer(db, *writes)
    leave.set()
    first, raised, refused, second = await asyncio.gather(*tasks, return_exceptions=True)

    assert (first, str(raised), second) == (1, "no", 2)
    assert "nowhere" in str(refused)
    assert db.commits == commits + 2
    assert kinds(db) == ["first", "second"]
    assert db.read_sync(verify).ok


async def test_cancelling_the_caller_does_not_undo_a_write(db):
    [task], leave, blocker = await behind_a_busy_writer(db, (note, "kept"))
    task.cancel()
    leave.set()
    await blocker
    await db.write(note, "later")
    assert kinds(db) == ["kept", "later"]


def test_a_follow_up_outlives_the_refusal(db):
    def refuse(conn):
        note(conn, "lost")
        even_if_refused(conn, lambda conn: flags.raise_flag(conn, "refused", "It was refused."))
        raise ValueError("no")

    with pytest.raises(ValueError, match="no"):
        db.write_sync(refuse)
    assert kinds(db) == ["flag.raised"]


def test_a_read_sees_one_snapshot_and_cannot_write(db):
    def across_a_write(conn):
        first = events.latest_id(conn)
        db.write_sync(note, "meanwhile")
        return first, events.latest_id(conn)

    assert db.read_sync(across_a_write) == (0, 0)
    with pytest.raises(Exception, match=r"read-?only"):
        db.read_sync(lambda conn: conn.execute(insert(event_texts), {"event_id": 1, "text": ""}))
    with pytest.raises(StorageError, match=r"db\.write"):
        db.read_sync(note, "no")
    assert db.read_sync(events.latest_id) == 1


async def test_changed_wakes_on_a_commit_and_misses_none(db):
    waiter = asyncio.create_task(db.changed(200))
    await asyncio.sleep(0)
    await db.read(events.latest_id)
    assert not waiter.done()
    seen = db.commits
    await db.write(note, "news")
    await asyncio.wait_for(waiter, 60)
    await asyncio.wait_for(db.changed(200, since=seen), 60)
    await asyncio.wait_for(db.changed(0.01), 60)


def test_a_nested_write_is_refused_instead_of_hanging(db):
    with pytest.raises(StorageError, match="another write"):
        db.write_sync(lambda conn: db.write_sync(note, "inner"))


async def test_closing_finishes_queued_writes_and_refuses_new_ones(db, database_url, tmp_path):
    tasks, leave, _ = await behind_a_busy_writer(db, (note, "queued"))
    leave.set()
    db.close()
    assert await tasks[0] == 1
    for use in (db.write_sync, db.read_sync):
        with pytest.raises(StorageError, match="closed"):
            use(events.latest_id)


def test_a_prepared_statement_keeps_its_constants(db, clock):
    add = Prepared(insert(event_texts).values(event_id=bindparam("id"), text="100% :fixed"))
    find = Prepared(select(event_texts.c.text).where(event_texts.c.event_id == bindparam("id")))
    assert db.write_sync(add.run, {"id": 7}) == 1
    assert db.read_sync(find.first, {"id": 7}) == ("100% :fixed",)
    assert db.read_sync(find.first, {"id": 8}) is None
    clock.set(5)
    assert db.read_sync(now) == 5.0
    db.write_sync(install_guards)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_it_reconnects_after_the_server_drops_its_connections(db, postgres):
    db.write_sync(note, "before")
    assert kinds(db) == ["before"]
    postgres.execute(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
        f"WHERE datname = '{db.engine.url.database}'"
    )
    db.write_sync(note, "after")
    assert kinds(db) == ["before", "after"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_sqlite_is_durable_and_a_full_disk_loses_nothing_acknowledged(db):
    def pragma(conn, text):
        return conn.exec_driver_sql(f"PRAGMA {text}").scalar()

    assert (db.write_sync(pragma, "journal_mode"), db.write_sync(pragma, "synchronous")) == (
        "wal",
        2,
    )
    db.write_sync(note, "before")
    db.write_sync(pragma, "max_page_count = 1")
    with pytest.raises(Exception, match="full"):
        db.write_sync(events.record, "big", actor="agent", text="x" * 60_000)
    db.write_sync(note, "after")
    assert kinds(db) == ["before", "after"]
    assert db.read_sync(verify).ok


@pytest.mark.parametrize("url", ["", "colony.db", "sqlite://", "mysql://me:hunter2@host/db"])
def test_an_unusable_url_is_explained_without_its_password(url, tmp_path):
    with pytest.raises(StorageError, match="sqlite:///FILE") as refusal:
        Database(url, tmp_path)
    assert "hunter2" not in str(refusal.value)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "notes.db").write_text("not a database, only some notes")
    db = Database(f"sqlite:///{tmp_path}/notes.db", tmp_path)
    for use in (db.read_sync, db.write_sync):
        with pytest.raises(StorageError, match=r"notes\.db"):
            use(events.latest_id)
    db.close()
