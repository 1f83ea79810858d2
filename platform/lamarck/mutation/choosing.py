"""Which operators to try, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from lamarck.mutation.settings import Operator
from lamarck.settings.model import Settings

NEED_A_MODEL = frozenset({Operator.PROMPT, Operator.SOUL, Operator.PATCH})
# A crossover may bring in knob values, and a skill may hold code.
CHANGE_THE_HARNESS = frozenset({Operator.KNOB, Operator.PROMPT, Operator.PATCH, Operator.CROSSOVER})


@dataclass(frozen=True)
class Record:
    """How an operator's mutations have gone. Of those kept, the rest are too young to judge."""

    kept: int = 0
    dropped: int = 0
    better: int = 0
    not_better: int = 0


def allowed(settings: Settings) -> list[Operator]:
    mutation = settings.population.births.mutation
    if mutation.operators is not None:
        return list(dict.fromkeys(mutation.operators))
    writer = settings.models.get(mutation.model or settings.default_alias)
    can_write = writer is not None and writer.tools
    return [operator for operator in Operator if can_write or operator not in NEED_A_MODEL]


def in_order(
    operators: list[Operator], records: Mapping[Operator, Record], random: Random
) -> list[Operator]:
    """Thompson sampling: each comes first as often as it is likely to be the best."""

    def draw(operator: Operator) -> float:
        record = records.get(operator, Record())
        return random.betavariate(1 + record.better, 1 + record.not_better + record.dropped)

    return sorted(operators, key=draw, reverse=True)
