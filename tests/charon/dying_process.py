"""Runs Charon, and kills itself with SIGKILL at the given step."""

import asyncio
import itertools
import os
import signal
import sys
from pathlib import Path

from lamarck_charon.charon import Charon
from lamarck_ledger.db import Database
from tests.charon.things import Files


async def main(url, folder, agent, fatal_step):
    steps = itertools.count()

    def step():
        if next(steps) == int(fatal_step):
            os.kill(os.getpid(), signal.SIGKILL)

    def then_step(action):
        async def stepped(*args):
            result = await action(*args)
            step()
            return result

        return stepped

    db = Database(url, Path(folder, "keys"))
    db.write = then_step(db.write)
    destroyers = {
        kind: Files(Path(folder, kind), goes_last=kind == "key") for kind in ("file", "key")
    }
    for destroyer in destroyers.values():
        destroyer.destroy = then_step(destroyer.destroy)
    charon = Charon(db, destroyers)
    await db.write(charon.condemn, agent)
    await charon.work()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
