"""What a lasting server does even when it wakes nobody unasked."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lamarck.scheduler.upkeep import Upkeep, logged
from lamarck.settings.live import LiveSettings

_EVERY_SECONDS = 2


@dataclass
class Housekeeping:
    settings: LiveSettings
    upkeep: Upkeep
    record_switch: Callable[[], Awaitable[None]]
    _task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._for_ever())

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _for_ever(self) -> None:
        while True:
            await logged("housekeeping", self._keep_house())
            await asyncio.sleep(_EVERY_SECONDS)

    async def _keep_house(self) -> None:
        await self.record_switch()
        await self.upkeep.keep_board(await self.settings.last_valid())
