"""Erases a dead agent's own words. Its genome, its money and the facts of its episodes stay."""

import threading
import time
from contextlib import closing

from sqlalchemy import Connection, select

from lamarck.agents import inbox
from lamarck.agents.records import agents
from lamarck.episodes.log import episodes
from lamarck.episodes.verdicts import harness_verdicts
from lamarck.jobs import board
from lamarck_gateway.models import transcripts
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.errors import StorageError
from lamarck_ledger.money.transfers import return_estate

_CHECKPOINT_TRIES = 10
_checkpointing = threading.Lock()


def settle_up(conn: Connection, name: str) -> None:
    """For when its last episode is over: that may have left more words, and freed some money."""
    inbox.erase(conn, name)
    board.forget(conn, name)
    transcripts.erase(conn, name)
    events.erase_text(conn, name)
    conn.execute(episodes.update().filter_by(agent=name).values(output="", errors=""))
    conn.execute(harness_verdicts.update().filter_by(agent=name).values(traceback=""))
    return_estate(conn, name, conn.scalar(select(agents.c.lineage).filter_by(name=name)))


def empty_journal(db: Database) -> None:
    """SQLite overwrites what is deleted, but keeps the old pages in its write-ahead log."""
    if db.engine.dialect.name != "sqlite":
        return
    with _checkpointing, closing(db.engine.raw_connection()) as connection:
        cursor = connection.cursor()
        # Writers wait while this waits for a reader.
        cursor.execute("PRAGMA busy_timeout = 250")
        for _ in range(_CHECKPOINT_TRIES):
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if not cursor.fetchall()[0][0]:
                return
            time.sleep(0.1)
    raise StorageError("a long read keeps erased text in the database's log")


def remains(conn: Connection, name: str) -> bool:
    printed = (episodes.c.output != "") | (episodes.c.errors != "")
    query = select(episodes.c.id).where(episodes.c.agent == name, printed).limit(1)
    return conn.scalar(query) is not None or bool(inbox.waiting(conn, name))
