"""Amounts that the owner left unset, derived from the total and the model's price."""

from dataclasses import dataclass

from lamarck_gateway.models.pricing import rates_for

from lamarck.settings.model import Settings

# A modest tool-using episode.
_INPUT_TOKENS, _OUTPUT_TOKENS = 20_000, 2_000


@dataclass(frozen=True)
class Economy:
    episode_cap: int
    seed: int
    bounty: int


def economy_of(settings: Settings) -> Economy:
    rates = rates_for(settings.models[settings.default_alias])
    typical = (rates.input * _INPUT_TOKENS + rates.output * _OUTPUT_TOKENS) // 1_000_000
    total = settings.budget.total
    return Economy(
        episode_cap=_or(
            settings.budget.per_episode, min(total // 4, max(total // 40, 10 * typical))
        ),
        seed=_or(settings.population.seed, total // 80),
        bounty=_or(settings.jobs.bounty, max(1, min(total // 100, 3 * typical))),
    )


def _or(chosen: int | None, derived: int) -> int:
    return derived if chosen is None else chosen
