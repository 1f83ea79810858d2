"""The `jobs` section of lamarck.yaml."""

from typing import Literal

from pydantic import Field, JsonValue, field_validator

from lamarck_ledger.dollars import Dollars
from lamarck_ledger.settings import Section


class GeneratorSettings(Section):
    kind: Literal["reasoning-gym"] = Field("reasoning-gym", description="What makes the tasks.")
    dataset: str = Field(description="The dataset's name, such as chain_sum.")
    options: dict[str, JsonValue] = Field({}, description="The dataset's own settings.")
    seed: int = Field(0, description="The same seed gives the same tasks in the same order.")
    fresh: int = Field(
        10, ge=1, le=1000, description="How many of its jobs that nobody has tried are kept ready."
    )
    bounty: Dollars | None = Field(None, description="Dollars a job. Unset: jobs.bounty.")

    @field_validator("options")
    @classmethod
    def _leave_seed_and_size(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if options.keys() & {"seed", "size"}:
            raise ValueError("seed and size are not options; use the generator's seed and fresh")
        return options


class JobsSettings(Section):
    bounty: Dollars | None = Field(
        None, description="Dollars for a job with no bounty of its own. Unset: from the budget."
    )
    judge: str | None = Field(
        None, description="The alias that judges by a rubric. Not of the agents' model family."
    )
    generators: tuple[GeneratorSettings, ...] = Field(
        (), description="Sources that keep the board filled."
    )
