"""The sandboxes that the settings now ask for, opened on first need."""

import asyncio

import structlog

from lamarck.folder import ColonyFolder
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.sandboxes import Sandboxes, open_sandboxes
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import NoSandbox
from lamarck.settings.live import LiveSettings
from lamarck_ledger import events
from lamarck_ledger.db import Database

log = structlog.get_logger()

# A single wake needs about so many, and would only wait at its exit for spares to be removed.
_RUNS_OF_ONE_COMMAND = 3


class CurrentSandboxes:
    def __init__(self, db: Database, folder: ColonyFolder, settings: LiveSettings) -> None:
        self._db = db
        self._folder = folder
        self._settings = settings
        self._opening = asyncio.Lock()
        self._opened_for: SandboxSettings | None = None
        # Earlier ones stay open: runs that began under the old settings are still in them.
        self._opened: list[Sandboxes] = []
        self._runs = 0
        self._roster = Roster(folder.state)

    async def get(self) -> Sandboxes:
        wanted = (await self._settings.last_valid()).settings.sandbox
        async with self._opening:
            if wanted != self._opened_for:
                fresh = await open_sandboxes(wanted, self._folder.colony_id(), self._folder.state)
                if self._opened:
                    await self._opened[-1].keep_warm(0)
                elif self._roster.left_open():
                    await _remove_leftovers(fresh)
                self._roster.note_open(is_open=True)
                self._opened.append(fresh)
                self._opened_for = wanted
                facts = {"driver": fresh.driver_name, "why": fresh.why}
                await self._db.write(events.record, "sandbox.chosen", actor="platform", facts=facts)
        return self._opened[-1]

    async def for_a_run(self) -> Sandboxes:
        sandboxes = await self.get()
        self._runs += 1
        if self._runs > _RUNS_OF_ONE_COMMAND:
            sandboxes.expect_more()
        return sandboxes

    async def end_spares(self) -> None:
        if self._opened:
            await self._opened[-1].expect_none()

    async def close(self) -> None:
        if self._opened:
            while self._opened:
                await self._opened.pop().close()
            self._roster.note_open(is_open=bool(self._roster.runs()))


async def _remove_leftovers(sandboxes: Sandboxes) -> None:
    try:
        await sandboxes.kill_all()
    except (NoSandbox, OSError) as error:  # those still on the roster are left to Charon
        log.warning("sandbox.leftovers_remain", error=str(error))
