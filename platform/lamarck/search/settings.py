"""The `search` section of lamarck.yaml."""

from typing import Literal

from pydantic import Field

from lamarck_ledger.settings import Section


class SearchSettings(Section):
    prove: bool = Field(
        default=True, description="False: `lamarck run` neither pilots nor gates its finalists."
    )
    goal: Literal["better", "cheaper"] = Field(
        default="better", description="What a finalist must be shown to be."
    )
    pilot_tasks: int = Field(
        default=3, ge=1, le=100, description="Work jobs that are run first, to learn their cost."
    )
    finalists: int = Field(default=3, ge=1, le=20, description="The most that go to the gates.")
    few_tasks: int = Field(
        default=100,
        ge=0,
        description="With fewer gate and sealed jobs than this, they are all sealed for one "
        "finalist.",
    )
    retries: int = Field(
        default=100,
        ge=0,
        le=1000,
        description="The most times that the baseline retries one job, if it has not yet spent as "
        "much as the search. Fewer leave more of the budget for the search.",
    )
    generated_tasks: int = Field(
        default=60,
        ge=0,
        le=10_000,
        description="How many sealed jobs the generators make when a run finds none to use.",
    )
    work_tasks: int = Field(
        default=40, ge=1, description="How many work jobs `improve` scores a promising edit on."
    )
    model: str | None = Field(
        default=None, description="The alias that writes `improve`'s edits. Unset: the default."
    )
