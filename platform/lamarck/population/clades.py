"""Where to spend the next episode or birth, when there are few to spend. Pure functions.

An agent's own results say how good it is. Whether it is a good parent shows better in the results
of all its descendants, its clade, as in the Huxley-Gödel Machine.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

_GROWTH = 0.6
# Each result counts this many times in a draw. Plain Thompson sampling, at 1, spends most of a
# short run on proving that the weak are weak.
_SHARPNESS = 2
# The most that cost takes off a score, so that doing nothing cheaply never beats doing the job.
_WEIGHT_OF_COST = 0.2


@dataclass(frozen=True, slots=True)
class Tally:
    passed: int = 0
    tried: int = 0
    cost: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.tried + other.tried, self.cost + other.cost)

    @property
    def cost_per_try(self) -> float:
        return self.cost / max(1, self.tried)


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    parent: str | None
    tally: Tally


def pooled(nodes: Sequence[Node]) -> dict[str, Tally]:
    """Each node's tally with those of all its descendants. Parents must come before children."""
    clades = {node.name: node.tally for node in nodes}
    for node in reversed(nodes):
        if node.parent in clades:
            clades[node.parent] += clades[node.name]
    return clades


def time_to_expand(evaluations: int, nodes: int) -> bool:
    """New candidates come ever more rarely, so that each gets more evaluations than the last."""
    return bool(evaluations**_GROWTH >= nodes)


def drawn(tallies: Mapping[str, Tally], random: Random) -> dict[str, float]:
    """Scores, best first. Each comes first about as often as it is likely to be the best."""
    rates = {
        name: random.betavariate(
            1 + _SHARPNESS * tally.passed, 1 + _SHARPNESS * (tally.tried - tally.passed)
        )
        for name, tally in tallies.items()
    }
    return _best_first(rates, tallies)


def proven(tallies: Mapping[str, Tally]) -> list[str]:
    """By the pass rate that each has shown beyond luck: 40 of 50 comes before 2 of 2."""
    return list(_best_first({name: _at_least(tally) for name, tally in tallies.items()}, tallies))


def _at_least(tally: Tally) -> float:
    """The low end of Wilson's interval, at two standard deviations."""
    passed, tried = tally.passed, tally.tried
    return (passed + 2 - 2 * math.sqrt(passed * (tried - passed) / max(1, tried) + 1)) / (tried + 4)


def _best_first(rates: Mapping[str, float], tallies: Mapping[str, Tally]) -> dict[str, float]:
    dearest = max((tally.cost_per_try for tally in tallies.values()), default=0) or 1
    scores = {
        name: rate * (1 - _WEIGHT_OF_COST * tallies[name].cost_per_try / dearest)
        for name, rate in rates.items()
    }
    return dict(sorted(scores.items(), key=lambda scored: -scored[1]))
