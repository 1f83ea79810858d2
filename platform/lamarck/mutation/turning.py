"""The `knob` operator: turns one knob to a setting that the family has not tried.

A colony has few births to spend, so the choice is not blind. A choice that has done badly
anywhere in the colony is seldom taken, and a number is drawn far from those already tried.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from pydantic import JsonValue

from lamarck.mutation import knobs
from lamarck.mutation.knobs import Choice, Range, Values, spelt
from lamarck.mutation.mutant import Inapplicable, Mutant, label
from lamarck_boot.tree import Tree

_STEPS_IN_A_RANGE = 20
_WEIGHT_OF_A_TRIED_NUMBER = 0.1


@dataclass(frozen=True)
class Trial:
    """The knobs that an agent was born with, and how its jobs went."""

    values: Values
    passed: int
    tried: int
    in_family: bool


@dataclass(frozen=True)
class _Move:
    knob: str
    value: JsonValue
    untried: bool
    weight: float


def turn_a_knob(genome: Tree, trials: Sequence[Trial], random: Random) -> Mutant:
    declared = knobs.declared(genome)
    present = {name: spelt(knob.value) for name, knob in declared.items()}
    # For each knob, the values that relatives had while every other knob was as it is now.
    tried: dict[str, list[JsonValue]] = {name: [knob.value] for name, knob in declared.items()}
    for trial in (trial for trial in trials if trial.in_family):
        differing = [name for name in present if spelt(trial.values.get(name)) != present[name]]
        if len(differing) == 1:
            tried[differing[0]].append(trial.values.get(differing[0]))

    moves: list[_Move] = []
    for name, knob in declared.items():
        if isinstance(knob, Choice):
            moves += _other_choices(name, knob, tried[name], trials)
        else:
            moves += _another_number(name, knob, tried[name], random)
    moves = [move for move in moves if move.untried] or moves
    if not moves:
        raise Inapplicable("harness.yaml declares no knob with choices or a range")
    move = random.choices(moves, [move.weight for move in moves])[0]
    origin = f"knob {label(move.knob)}: {label(declared[move.knob].value)} → {label(move.value)}"
    return Mutant(knobs.turned(genome, move.knob, move.value), origin)


def _other_choices(
    name: str, knob: Choice, tried: list[JsonValue], trials: Sequence[Trial]
) -> Iterator[_Move]:
    passes: dict[str, tuple[int, int]] = {}
    for trial in trials:
        key = spelt(trial.values.get(name))
        passed, attempts = passes.get(key, (0, 0))
        passes[key] = (passed + trial.passed, attempts + trial.tried)
    seen = set(map(spelt, tried))
    for value in knob.choices:
        if (key := spelt(value)) != spelt(knob.value):
            passed, attempts = passes.get(key, (0, 0))
            # Hopeful: a choice that nobody has tried counts as one that always passes.
            yield _Move(name, value, key not in seen, (passed + 1) / (attempts + 1))


def _another_number(
    name: str, knob: Range, tried: list[JsonValue], random: Random
) -> Iterator[_Move]:
    span = knob.high - knob.low
    steps = (knob.low + span * step / _STEPS_IN_A_RANGE for step in range(_STEPS_IN_A_RANGE + 1))
    rounded = (round(number) if knob.whole else float(f"{number:.6g}") for number in steps)
    numbers = sorted({n for n in rounded if n != knob.value and knob.low <= n <= knob.high})
    known = [number for number in tried if knobs.is_number(number)]
    gaps = [min([span, *(abs(number - other) for other in known)]) / span for number in numbers]
    if any(gaps):
        yield _Move(name, random.choices(numbers, gaps)[0], True, max(gaps))
    elif numbers:
        yield _Move(name, random.choice(numbers), False, _WEIGHT_OF_A_TRIED_NUMBER)
