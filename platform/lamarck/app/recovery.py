"""Puts right whatever the last process left half done. It runs before anything else can."""

import asyncio

from sqlalchemy import Connection

from lamarck.app.core import Core
from lamarck.episodes import closing, log
from lamarck.runs.runner import SANDBOX
from lamarck.sandbox.halt import kill_everything
from lamarck_charon import registry
from lamarck_gateway import permits
from lamarck_ledger.money.holds import expire_holds


async def recover(core: Core) -> None:
    db, folder = core.db, core.folder
    await db.write(_end_spending)
    if await db.read(registry.listing, kind=SANDBOX, limit=1):
        await asyncio.to_thread(kill_everything, folder.colony_id(), folder.state)
    for episode in await db.read(log.unfinished):
        await closing.close_interrupted(db, episode, "the server stopped")
    await core.genomes.restore_branches()


def _end_spending(conn: Connection) -> None:
    permits.revoke_all(conn)
    expire_holds(conn, everything=True)
