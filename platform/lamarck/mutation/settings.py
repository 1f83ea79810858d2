"""The `population.births.mutation` section of lamarck.yaml."""

from enum import StrEnum

from pydantic import Field

from lamarck_ledger.settings import Section


class Operator(StrEnum):
    KNOB = "knob"
    PROMPT = "prompt"
    SOUL = "soul"
    PATCH = "patch"
    MODEL = "model"
    CROSSOVER = "crossover"


class MutationSettings(Section):
    operators: tuple[Operator, ...] | None = Field(
        default=None,
        description="The operators to choose from; [] for none. Unset: all, less those that need "
        "a model when that model has `tools: false`.",
    )
    model: str | None = Field(
        default=None,
        description="The alias that writes rewrites and patches, paid by the treasury. "
        "Unset: the default model.",
    )
