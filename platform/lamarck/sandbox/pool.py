"""Sandboxes started ahead of need. Each is handed out once, and destroyed afterwards."""

import asyncio
import contextlib
import secrets
from collections import deque

import structlog

from lamarck.sandbox import link
from lamarck.sandbox.connections import BrokenLink
from lamarck.sandbox.driver import Driver, Sandbox, name_prefix
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.spec import NoSandbox

log = structlog.get_logger()

START_SECONDS = 120
_HEAD_START_SECONDS = 0.05


class Pool:
    def __init__(self, driver: Driver, colony_id: str, roster: Roster) -> None:
        self.driver = driver
        self._prefix, self._roster = name_prefix(colony_id), roster
        self._code = link.bootloader_source()
        self._spares: deque[asyncio.Task[Sandbox]] = deque()
        self.wanted = 0  # made up whenever one is taken
        self._leaving: set[asyncio.Task[str]] = set()

    async def prove(self) -> None:
        """Raise NoSandbox unless a sandbox starts. It stays, to serve the first run."""
        spare = asyncio.create_task(self._start())
        await spare
        self._spares.append(spare)

    async def keep_warm(self, count: int) -> None:
        """Return once so many are ready, or have failed."""
        self.wanted = count
        await self.drop_spares(keep=count)
        self._refill()
        if self._spares:
            await asyncio.wait(self._spares)

    async def take(self) -> Sandbox:
        halt_before = self._roster.last_halt()

        def refill() -> None:
            if self._roster.last_halt() == halt_before:
                self._refill()

        while self._spares:
            spare = self._spares.popleft()
            with contextlib.suppress(NoSandbox):  # a fresh start says why, if it fails too
                sandbox = await self._claim(spare)
                if not sandbox.reader.at_eof():
                    # While another is ready, this run's start need not compete with a new one's.
                    pause_seconds = _HEAD_START_SECONDS if self._spares else 0
                    asyncio.get_running_loop().call_later(pause_seconds, refill)
                    return sandbox
                self.discard(sandbox)
        sandbox = await self._claim(asyncio.create_task(self._start()))
        refill()
        return sandbox

    def discard(self, sandbox: Sandbox) -> asyncio.Task[str]:
        """Destroy it in the background. The task gives what the driver printed."""
        task = asyncio.create_task(self._destroy(sandbox))
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)
        return task

    async def drop_spares(self, keep: int = 0) -> None:
        spares = [self._spares.pop() for _ in range(len(self._spares) - keep)]
        for spare in spares:
            self._abandon(spare)
        if spares:
            await asyncio.wait(spares)

    async def settle(self) -> None:
        """Wait for those that are being destroyed."""
        if self._leaving:
            await asyncio.wait(self._leaving)

    def _refill(self) -> None:
        while len(self._spares) < self.wanted:
            self._spares.append(asyncio.create_task(self._start()))

    async def _claim(self, spare: asyncio.Task[Sandbox]) -> Sandbox:
        try:
            return await asyncio.shield(spare)
        except asyncio.CancelledError:
            self._abandon(spare)
            await asyncio.wait([spare])
            raise

    def _abandon(self, spare: asyncio.Task[Sandbox]) -> None:
        if not spare.cancel() and not spare.cancelled() and spare.exception() is None:
            self.discard(spare.result())

    async def _start(self) -> Sandbox:
        try:
            sandbox = await self.driver.start(self._prefix + secrets.token_hex(6))
        except OSError as error:
            raise NoSandbox(f"a sandbox could not be started: {error}") from error
        try:
            async with asyncio.timeout(START_SECONDS):
                self._code = await link.boot(sandbox.reader, sandbox.writer, self._code)
        except (OSError, EOFError, BrokenLink) as error:
            said = " ".join((await asyncio.shield(self.discard(sandbox))).split())
            raise NoSandbox(f"a sandbox did not start: {said or repr(error)}") from error
        except asyncio.CancelledError:
            self.discard(sandbox)
            raise
        return sandbox

    async def _destroy(self, sandbox: Sandbox) -> str:
        try:
            complaint = await sandbox.destroy()
        except (OSError, NoSandbox) as error:
            # It stays on the roster, so `running` goes on reporting it.
            log.error("sandbox.not_destroyed", sandbox=sandbox.name, error=str(error))
            return str(error)
        self._roster.forget(sandbox.name)
        return complaint
