"""Each agent's share of the gateway, so that one cannot starve the others."""

import asyncio
import time
from dataclasses import dataclass
from weakref import WeakValueDictionary

from lamarck_gateway.models.refusal import Refusal
from lamarck_gateway.models.settings import GatewaySettings

_REMEMBERED_CALLERS = 4096


@dataclass(slots=True)
class _Bucket:
    calls: float
    at: float


class Throttle:
    def __init__(self) -> None:
        self._buckets: dict[str, _Bucket] = {}
        self._slots: WeakValueDictionary[tuple[str, int], asyncio.Semaphore] = WeakValueDictionary()

    def count_call(self, caller: str, limits: GatewaySettings) -> None:
        now, most = time.monotonic(), limits.calls_per_minute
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

    def slots(self, caller: str, limits: GatewaySettings) -> asyncio.Semaphore:
        key = caller, limits.concurrent_calls
        return self._slots.setdefault(key, asyncio.Semaphore(limits.concurrent_calls))
