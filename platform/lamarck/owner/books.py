"""The ledger a page at a time, and a check of its chains that does not hold up the server."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, func, select

from lamarck.agents import records
from lamarck.owner.helper import Helper
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.money import pages, tables
from lamarck_ledger.money.journal import Entry, Kind
from lamarck_ledger.verify import Verification, verify

_CHECK_SECONDS = 3600


@dataclass(frozen=True)
class ChainState:
    entries: int
    events: int
    checking: bool
    checked_at: float | None
    result: Verification | None


def _verify_apart(url: str, keys: Path) -> Verification:
    db = Database(url, keys)
    try:
        return db.read_sync(verify)
    finally:
        db.close()


def _lengths(conn: Connection) -> tuple[int, int]:
    return conn.scalar(select(func.max(tables.entries.c.id))) or 0, events.latest_id(conn)


class Books:
    def __init__(self, db: Database, keys: Path) -> None:
        self._db = db
        self._keys = keys
        self._check: asyncio.Task[Verification] | None = None
        self._checked_at: float | None = None
        self._result: Verification | None = None

    async def entries(
        self,
        *,
        limit: int,
        before: int | None = None,
        agent: str | None = None,
        lineage: str | None = None,
        run: str | None = None,
        kind: Kind | None = None,
    ) -> list[Entry]:
        """Newest first."""
        for name in filter(None, (agent, lineage)):
            await self._db.read(records.get, name)
        return await self._db.read(
            pages.entries,
            before=before,
            limit=limit,
            agent=agent,
            lineage=lineage,
            run=run,
            kind=kind,
        )

    async def chains(self) -> ChainState:
        entries, recorded = await self._db.read(_lengths)
        checking = self._check is not None and not self._check.done()
        return ChainState(entries, recorded, checking, self._checked_at, self._result)

    def start_check(self) -> asyncio.Task[Verification]:
        """Unless one is under way. `chains` has the result."""
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._run_check())
        return self._check

    async def verify(self) -> Verification:
        """Of the books as they are now, which a check that began earlier would not cover."""
        if self._check:
            await asyncio.wait([self._check])
        return await asyncio.shield(self.start_check())

    async def close(self) -> None:
        if self._check:
            self._check.cancel()
            await asyncio.wait([self._check])

    async def _run_check(self) -> Verification:
        helper, url = Helper(), self._db.engine.url.render_as_string(hide_password=False)
        try:
            self._result = await helper.run(_CHECK_SECONDS, _verify_apart, url, self._keys)
        except LamarckError as error:
            self._result = Verification(False, 0, 0, [f"The check could not finish: {error}"])
        finally:
            await helper.close()
        self._checked_at = self._db.clock()
        return self._result
