"""Ends a call's waiting at once, but never in the middle of a write to the ledger."""

import asyncio
from collections.abc import Awaitable

from lamarck_gateway.gatekeeper import Denied
from lamarck_gateway.models.refusal import Refusal, Status


def denial(denied: Denied) -> Refusal:
    return Refusal(denied.status, "not_permitted", denied.message, status=Status.CUT)


class Cutter:
    def __init__(self) -> None:
        self.reason: Refusal | None = None
        self._waiting: asyncio.Timeout | None = None

    def cut(self, denied: Denied) -> None:
        self.reason = denial(denied)
        if self._waiting is not None and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def wait[T](self, work: Awaitable[T], seconds: float | None) -> T:
        """Raises the Refusal of a cut, or TimeoutError."""
        try:
            async with asyncio.timeout(0 if self.reason else seconds) as self._waiting:
                return await work
        except TimeoutError:
            if self.reason:
                raise self.reason from None
            raise
        finally:
            self._waiting = None
