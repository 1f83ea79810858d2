"""The `population.births` section of lamarck.yaml."""

from typing import Literal

from pydantic import Field

from lamarck.mutation.settings import MutationSettings
from lamarck_ledger.settings import Section


class BirthSettings(Section):
    cooldown_hours: float | None = Field(
        default=None,
        ge=0,
        description="Time between one agent's children. With neither cooldown set: 72 in a "
        "standing colony.",
    )
    cooldown_episodes: int | None = Field(
        default=None,
        ge=0,
        description="An agent's own episodes between its children. With neither cooldown set: 3 "
        "in an experiment.",
    )
    max_per_lineage: int | None = Field(
        default=None, ge=1, description="The most living agents in one lineage. Unset: no limit."
    )
    ancestry_model: str | Literal[False] | None = Field(
        default=None,
        description="The alias that sums up a family's lessons in ANCESTRY.md, paid by the "
        "treasury. false: none. Unset: the cheapest in a standing colony, except for your own "
        "spawns, and none in an experiment.",
    )
    mutation: MutationSettings = MutationSettings()
