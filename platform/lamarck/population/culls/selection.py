"""Who a cull takes, and why each of the others stays. No I/O."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from lamarck.population.clock import has_come
from lamarck.population.culls.fitness import Figures
from lamarck.population.settings import PopulationSettings

EARNED_NOTHING = "under the cull line, and earned nothing"


class Ground(StrEnum):
    BROKE = "broke"
    UNFIT = "unfit"


@dataclass(slots=True)
class Judgement:
    figures: Figures
    rank: int
    reason: str
    ground: Ground | None = None  # None for one that stays.


@dataclass(frozen=True)
class Selection:
    judgements: list[Judgement]  # Best first.

    @property
    def condemned(self) -> list[Judgement]:
        return [each for each in self.judgements if each.ground]

    @property
    def line(self) -> int | None:
        """The fitness of the best one that is taken for its rank."""
        unfit = (each for each in self.judgements if each.ground is Ground.UNFIT)
        return next((each.figures.fitness for each in unfit), None)


def select(
    field: Sequence[Figures],
    population: PopulationSettings,
    least_balance: int,
    sentenced: Collection[str] = (),
    *,
    grace: bool = True,
) -> Selection:
    """`field` is best first. `sentenced` are those that an earlier cull has already condemned."""
    grace_rounds = population.culls.grace_rounds if grace else 0
    judgements, judged = [], []
    for rank, figures in enumerate(field, 1):
        shelter = _shelter(figures, grace_rounds, sentenced)
        judgements.append(Judgement(figures, rank, shelter or "above the cull line"))
        if shelter is None:
            judged.append(judgements[-1])

    broke = [each for each in judged if each.figures.balance < least_balance]
    for each in broke:
        each.ground, each.reason = Ground.BROKE, "cannot pay for a wake"

    staying = len(field) - len(sentenced) - len(broke)
    is_full = len(field) - len(sentenced) >= population.max_alive
    quota = math.ceil(round(len(judged) * population.culls.share, 9)) - len(broke)
    solvent = [each for each in reversed(judged) if each.ground is None]
    for each in solvent[: max(0, quota)]:
        if each.rank == 1:
            each.reason = "the fittest"
        elif each.figures.fitness > 0 and not population.makes_room:
            each.reason = "pays its way"
        elif each.figures.fitness > 0 and not is_full:
            each.reason = "pays its way, and the colony has room"
        elif staying <= population.floor:
            each.reason = "kept by population.min_alive"
        else:
            each.ground, each.reason = Ground.UNFIT, _fault(each.figures)
            staying -= 1
    return Selection(judgements)


def _shelter(figures: Figures, grace_rounds: float, sentenced: Collection[str]) -> str | None:
    if figures.protected:
        return "protected by the owner"
    if figures.suspended:
        return "suspended"
    if figures.name in sentenced:
        return "already condemned"
    if not has_come(0, figures.spared_for):
        return f"spared for {figures.spared_for:.3g} more rounds"
    if not has_come(figures.age, grace_rounds):
        return f"newborn, in grace for {grace_rounds - figures.age:.3g} more rounds"
    return None


def _fault(figures: Figures) -> str:
    if not figures.earned:
        return EARNED_NOTHING
    if figures.fitness <= 0:
        return "under the cull line, and spends more than it earns"
    return "under the cull line in a full colony"
