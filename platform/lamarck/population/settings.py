"""The `population` section of lamarck.yaml."""

from typing import Literal

from pydantic import Field

from lamarck.population.births.settings import BirthSettings
from lamarck.population.culls.settings import AppealSettings, CullSettings
from lamarck_ledger.dollars import Dollars
from lamarck_ledger.settings import Section


class PopulationSettings(Section):
    preset: Literal["experiment", "standing"] = Field(
        default="experiment",
        description="What a round is. experiment: one episode for each living agent. standing: "
        "a day.",
    )
    seed: Dollars | None = Field(
        default=None, description="What a newborn starts with. Unset: derived from budget.total."
    )
    rent: Dollars | None = Field(
        default=None, description="What an agent pays each round. Unset: derived from the seed."
    )
    min_alive: int = Field(
        default=2,
        ge=0,
        description="The floor. No cull for low fitness goes under it, and from the first cull on "
        "new founders restore it.",
    )
    max_alive: int = Field(
        default=20, ge=1, description="The most living agents. Only the owner may spawn past it."
    )
    births: BirthSettings = BirthSettings()
    culls: CullSettings = CullSettings()
    appeals: AppealSettings = AppealSettings()

    @property
    def floor(self) -> int:
        return min(self.min_alive, self.max_alive)

    @property
    def makes_room(self) -> bool:
        chosen = self.culls.make_room
        return self.preset == "experiment" if chosen is None else chosen
