"""The `gates` section of lamarck.yaml."""

from pydantic import Field

from lamarck_ledger.settings import Section


class GateSettings(Section):
    enabled: bool = Field(default=True, description="False: nothing is tried or promoted.")
    paused: tuple[str, ...] = Field(
        default=(), description="Targets that may not change for now: harness, model or a path."
    )
    alpha: float = Field(
        default=0.05,
        ge=1e-6,
        le=0.5,
        description="The most that the chance of a false promotion may be, over all the uses of "
        "one sealed set.",
    )
    sealed_uses: int = Field(
        default=3, ge=1, le=100, description="How many candidates share one sealed set and alpha."
    )
    gain: float = Field(
        default=0.15,
        ge=0.01,
        le=0.9,
        description="The rise in pass rate that is worth finding. Smaller ones need more tasks.",
    )
    margin: float = Field(
        default=0.1,
        ge=0.01,
        le=0.5,
        description="The fall in pass rate that a cheaper candidate must be shown to stay within.",
    )
    min_tasks: int = Field(default=10, ge=1, description="Fewer tasks than this give no verdict.")
    max_tasks: int = Field(default=300, ge=1, le=10_000, description="The most that one test runs.")
    capabilities: dict[str, tuple[str, ...]] = Field(
        default={},
        description="What must not get worse: for each name, patterns of job ids, such as sql-*.",
    )
    reviewers: tuple[str, ...] | None = Field(
        default=None,
        description="The aliases that may review, in order. Unset: all, in the order of `models`.",
    )
    review_seconds: float = Field(
        default=180, gt=0, description="A slower reviewer is passed over for the next vendor's."
    )
    parallel: int = Field(default=2, ge=1, le=64, description="How many task runs go at once.")
