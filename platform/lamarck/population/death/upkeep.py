"""Charon's rounds: retries as they fall due, and now and then a sweep for what was missed."""

import asyncio
import math
from contextlib import suppress

import structlog

from lamarck.population.death.destroyers import RecipeSender, SandboxDestroyer
from lamarck.population.death.reaper import MAX_WAIT_SECONDS, Reaper
from lamarck.runs.runner import SANDBOX
from lamarck_charon import registry, teardown
from lamarck_charon.charon import Charon, Swept
from lamarck_charon.registry import State
from lamarck_ledger.db import Database

RETRY_SECONDS = 2
SWEEP_SECONDS = 600

log = structlog.get_logger()


class Upkeep:
    def __init__(
        self,
        db: Database,
        charon: Charon,
        reaper: Reaper,
        sandboxes: SandboxDestroyer,
        sender: RecipeSender,
    ) -> None:
        self._db = db
        self._charon = charon
        self._reaper = reaper
        self._sandboxes = sandboxes
        self._sender = sender
        self._swept_at = -math.inf
        self._loop: asyncio.Task[None] | None = None

    async def recover(self) -> None:
        """No run outlives its server, and a teardown that a crash cut short goes on."""
        left = await self._db.read(registry.listing, kind=SANDBOX, states=[State.LIVE])
        if left:
            await self._db.write(teardown.condemn_abandoned, [each.id for each in left])
        with suppress(TimeoutError), self._sender.hurried():
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await self._charon.work()
        await self._reaper.collect_estates()

    async def tick(self) -> None:
        if abs(self._db.clock() - self._swept_at) >= SWEEP_SECONDS:
            await self.sweep()
        # A lasting server retries in the background, so a slow host holds nobody up.
        elif self._loop is None or asyncio.current_task() is self._loop:
            await self._charon.work()

    async def sweep(self, *, last_try: bool = False) -> Swept:
        self._swept_at = self._db.clock()
        swept = await self._charon.sweep(self._sandboxes.is_abandoned, last_try=last_try)
        await self._reaper.collect_estates()
        return swept

    def start(self) -> None:
        self._loop = self._loop or asyncio.create_task(self._keep_on())

    async def close(self) -> None:
        if self._loop:
            self._loop.cancel()
            await asyncio.wait([self._loop])
            self._loop = None

    async def _keep_on(self) -> None:
        while True:
            try:
                await self.tick()
            except Exception:
                log.exception("Charon's round failed, and will be repeated")
            await asyncio.sleep(RETRY_SECONDS)
