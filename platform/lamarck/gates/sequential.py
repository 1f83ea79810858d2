"""A paired test that may be read after every task, and stopped as soon as it knows.

Each task gives a difference from -1 to 1: for passes, 1 when only the candidate passed and -1 when
only the incumbent did. The test bets on the next difference. If the candidate is no better, no way
of betting is likely to multiply its money by 1/alpha (Ville's inequality), whenever it stops. A
second bet, against the gain that is looked for, says when to give up.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

# The share of tasks on which two versions are assumed to differ, and how many tasks that is worth.
PRIOR_NOISE, _PRIOR_TASKS = 0.3, 10
_MAX_STAKE = 0.8
# A candidate that has the gain that is looked for is given up on at most this often.
_MISS_RATE = 0.1


class Decision(StrEnum):
    PROVEN = "proven"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


@dataclass
class PairedTest:
    """Whether the mean difference is above `bar`: 0 for better, minus a margin for no worse."""

    tasks: int  # How many there are. Each may be added once.
    alpha: float
    gain: float  # How far above the bar a candidate is worth finding.
    minimum: int = 0
    bar: float = 0.0
    seen: int = 0
    _squares: float = 0.0
    _log_wealth: float = 0.0
    _log_doubt: float = 0.0

    def add(self, difference: float) -> None:
        # The stakes are fixed before the difference is known, which is what keeps the bound.
        noise = (self._squares + PRIOR_NOISE * _PRIOR_TASKS) / (self.seen + _PRIOR_TASKS)
        # Few tasks can only show a large gain, so the test bets on one.
        aim = max(self.gain, math.sqrt(2 * noise * -math.log(self.alpha) / self.tasks))
        stake, against = min(_MAX_STAKE, aim / noise), min(_MAX_STAKE, self.gain / noise)
        lead = difference - self.bar
        self._log_wealth += math.log1p(stake * lead)
        self._log_doubt += math.log1p(against * (self.gain - lead))
        self._squares += difference**2
        self.seen += 1

    @property
    def evidence(self) -> float:
        """The bet's winnings. It takes 1/alpha to prove the claim."""
        return math.exp(min(self._log_wealth, 700))

    @property
    def decision(self) -> Decision:
        if self.seen < self.minimum:
            return Decision.UNDECIDED
        if self._log_wealth >= -math.log(self.alpha):
            return Decision.PROVEN
        if self._log_doubt >= -math.log(_MISS_RATE):
            return Decision.REFUTED
        return Decision.UNDECIDED

    @property
    def finished(self) -> bool:
        """Decided, or too few tasks are left to prove anything even if it won them all."""
        if self.decision is not Decision.UNDECIDED or self.seen == self.tasks:
            return True
        best = (self.tasks - self.seen) * math.log1p(_MAX_STAKE * (1 - self.bar))
        return self.seen >= self.minimum and self._log_wealth + best < -math.log(self.alpha)
