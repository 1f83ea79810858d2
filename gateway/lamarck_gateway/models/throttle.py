"""Each agent's share of the gateway, so that one cannot starve the others."""

import asyncio
import time
from dataclasses import dataclass
from weakref import WeakValueDictionary

from lamarck_gateway.models.refusal import Refusal
from lamarck_gateway.models.settings import GatewaySettings
from lamarck_gateway.permits import Permit

BYTES_PER_CALL = 128 * 1024
_REMEMBERED_CALLERS = 4096


@dataclass(slots=True)
class _Bucket:
    calls: float
    at: float


class Throttle:
    def __init__(self) -> None:
        self._buckets: dict[str, _Bucket] = {}
        self._slots: WeakValueDictionary[tuple[str, int], asyncio.Semaphore] = WeakValueDictionary()

    def count_call(self, permit: Permit, limits: GatewaySettings) -> None:
        caller, now, most = _caller(permit), time.monotonic(), limits.calls_per_minute
        bucket = self._buckets.pop(caller, None) or _Bucket(most, now)
        self._buckets[caller] = bucket
        if len(self._buckets) > _REMEMBERED_CALLERS:
            del self._buckets[next(iter(self._buckets))]
        bucket.calls, bucket.at = min(most, bucket.calls + (now - bucket.at) * most / 60), now
        if bucket.calls < 1:
            message = f"An agent may start {most:,} calls a minute (gateway.calls_per_minute)."
            wait = (1 - bucket.calls) * 60 / most
            raise Refusal(429, "rate_limited", message, retry=True, retry_after_seconds=wait)
        bucket.calls -= 1

    def count_body(self, permit: Permit, size_bytes: int) -> None:
        """Checking a large request takes as long as serving many small ones, even if it fails."""
        if bucket := self._buckets.get(_caller(permit)):
            bucket.calls -= size_bytes // BYTES_PER_CALL

    def slots(self, permit: Permit, limits: GatewaySettings) -> asyncio.Semaphore:
        key = _caller(permit), limits.concurrent_calls
        if (slots := self._slots.get(key)) is None:
            slots = self._slots[key] = asyncio.Semaphore(limits.concurrent_calls)
        return slots


def _caller(permit: Permit) -> str:
    return permit.agent or permit.run
