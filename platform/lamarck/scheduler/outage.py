"""Backs off while the model's provider is down, and finds out with one episode at a time."""

from collections.abc import Callable
from dataclasses import dataclass

_LONGEST_WAIT_SECONDS = 300


@dataclass
class Outage:
    clock: Callable[[], float]
    level: int = 0  # Attempts that failed in a row. Episodes that ran side by side count as one.
    cause: str = ""
    _failed_at: float = 0

    @property
    def is_on(self) -> bool:
        return self.level > 1

    @property
    def seconds_left(self) -> float:
        if not self.is_on:
            return 0
        wait = min(_LONGEST_WAIT_SECONDS, 2.0 ** min(self.level - 1, 20))
        return max(0, self._failed_at + wait - self.clock())

    def failed(self, started_at: float, cause: str = "") -> None:
        self.cause = cause
        if not self.level or started_at >= self._failed_at:
            self.level += 1
            self._failed_at = self.clock()

    def worked(self) -> None:
        self.level = 0
