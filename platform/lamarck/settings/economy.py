"""Amounts that the owner left unset, derived from the total and the model's price."""

from dataclasses import dataclass

from lamarck.settings.model import Settings
from lamarck_gateway.models.pricing import rates_for

# A modest tool-using episode.
_INPUT_TOKENS, _OUTPUT_TOKENS = 20_000, 2_000


@dataclass(frozen=True)
class Economy:
    episode_cap: int
    seed: int
    bounty: int
    rent: int  # For each round.
    least_balance: int  # With less, an agent is broke: it is not woken, and a cull ends it.


def economy_of(settings: Settings) -> Economy:
    rates = rates_for(settings.models[settings.default_alias])
    typical = (rates.input * _INPUT_TOKENS + rates.output * _OUTPUT_TOKENS) // 1_000_000
    total, population = settings.budget.total, settings.population
    # Twenty seeds fill the quarter. With a dear model there are fewer, so that each can still work.
    seed = _or(population.seed, max(total // 80, min(total // 20, 3 * typical)))
    bounty = _or(settings.jobs.bounty, max(1, min(total // 100, 3 * typical)))
    # One solved job always pays a day's rent, or twenty rounds of an experiment.
    rent = min(seed // 20, bounty) // (1 if population.preset == "standing" else 20)
    return Economy(
        episode_cap=_or(
            settings.budget.per_episode, min(total // 4, max(total // 40, 10 * typical))
        ),
        seed=seed,
        bounty=bounty,
        rent=_or(population.rent, rent),
        least_balance=max(1, min(seed // 100, typical // 50)),
    )


def _or(chosen: int | None, derived: int) -> int:
    return derived if chosen is None else chosen
