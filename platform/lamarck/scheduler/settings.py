"""The `scheduler` section of lamarck.yaml."""

from pydantic import Field

from lamarck_ledger.settings import Section


class SchedulerSettings(Section):
    concurrency: int = Field(default=4, ge=1, le=256, description="Episodes that may run at once.")
    min_gap_seconds: float = Field(
        default=60,
        ge=0,
        le=86_400,
        description="The least time between two wakes that an agent's own schedule asks for.",
    )
    founders: int = Field(
        default=3, ge=1, le=1000, description="How many agents `lamarck run` starts a colony with."
    )
    breed: bool = Field(
        default=True, description="In an experiment, breed the most promising agents unasked."
    )
    plateau_episodes: int = Field(
        default=200,
        ge=0,
        description="An experiment ends after this many jobs without a gain. 0: it never does.",
    )
