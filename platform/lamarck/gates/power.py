"""What a number of tasks can prove, found by running the test itself on made-up outcomes."""

from bisect import bisect_left
from random import Random

from lamarck.gates.sequential import Decision, PairedTest
from lamarck.gates.settings import GateSettings

_WANTED_POWER = 0.8
_REPEATS = 200
# The share of tasks that luck alone decides differently.
_NOISE = 0.15


def difference(random: Random, gain: float, discordant: float) -> int:
    """One task's outcome, where the two differ on a share `discordant` of all tasks."""
    draw = random.random()
    return 0 if draw >= discordant else 1 if draw < (discordant + gain) / 2 else -1


def smallest_provable_gain(tasks: int, alpha: float, settings: GateSettings) -> float | None:
    """The least rise in pass rate, in steps of five points, that is proven four times in five."""

    def is_proven(gain: float, random: Random) -> bool:
        test = PairedTest(tasks, alpha, settings.gain, settings.min_tasks)
        while not test.finished:
            test.add(difference(random, gain, gain + _NOISE * (1 - gain)))
        return test.decision is Decision.PROVEN

    def is_provable(gain: float) -> bool:
        random = Random(0)
        return sum(is_proven(gain, random) for _ in range(_REPEATS)) >= _WANTED_POWER * _REPEATS

    if tasks < settings.min_tasks:
        return None
    gains = [step / 20 for step in range(1, 21)]
    first = bisect_left(gains, True, key=is_provable)
    return gains[first] if first < len(gains) else None
