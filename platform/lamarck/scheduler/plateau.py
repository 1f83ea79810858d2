"""Notices when an experiment has stopped getting better or cheaper."""

from collections import deque
from dataclasses import dataclass, field

from lamarck.population.clades import Tally

WINDOW = 50
_BETTER_BY = 0.05
_CHEAPER_TO = 0.9


@dataclass
class Plateau:
    """Compares the last WINDOW jobs with the best such stretch so far."""

    jobs_without_a_gain: int = 0
    told_at: int | None = None  # The last event before the owner was told.
    _window: deque[Tally] = field(default_factory=lambda: deque(maxlen=WINDOW))
    _best: Tally | None = None

    def add(self, job: Tally) -> None:
        self._window.append(job)
        if len(self._window) < WINDOW:
            return
        self.jobs_without_a_gain += 1
        recent = sum(self._window, Tally())
        if self._best is None or _is_a_gain(self._best, recent):
            self._best, self.jobs_without_a_gain = recent, 0

    def reached(self, patience: int) -> bool:
        return 0 < patience <= self.jobs_without_a_gain


def _is_a_gain(best: Tally, recent: Tally) -> bool:
    if recent.passed >= best.passed + _BETTER_BY * WINDOW:
        return True
    return recent.passed >= max(1, best.passed) and recent.cost < best.cost * _CHEAPER_TO
