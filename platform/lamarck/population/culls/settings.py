"""The `population.culls` and `population.appeals` sections of lamarck.yaml."""

from pydantic import Field

from lamarck_ledger.settings import Section

_MAX_ROUNDS = 100_000


class CullSettings(Section):
    scheduled: bool = Field(
        default=True, description="Whether culls happen on their own, or only by `lamarck cull`."
    )
    every_rounds: float = Field(
        default=3, gt=0, le=_MAX_ROUNDS, description="Rounds from one scheduled cull to the next."
    )
    share: float = Field(
        default=0.25,
        ge=0,
        le=1,
        description="The share of judged agents, rounded up, that one cull may take for low "
        "fitness.",
    )
    make_room: bool | None = Field(
        default=None,
        description="Whether a full colony also culls agents that earn more than they spend, to "
        "make room for children. Unset: only in an experiment.",
    )
    grace_rounds: float = Field(
        default=3, ge=0, le=_MAX_ROUNDS, description="Rounds for which a newborn is not judged."
    )
    refound_from_champion: bool = Field(
        default=True,
        description="Whether founders that restore `population.min_alive` start from the "
        "champion's genome, or from the template.",
    )


class AppealSettings(Section):
    model: str | None = Field(
        default=None,
        description="The alias that Anubis uses, paid by the treasury. Unset: the default model.",
    )
    window_rounds: float = Field(
        default=1,
        ge=0,
        le=_MAX_ROUNDS,
        description="Rounds that a condemned agent has to plead, and the owner to overrule a "
        "denial.",
    )
    owner_rounds: float = Field(
        default=7,
        ge=0,
        le=_MAX_ROUNDS,
        description="Rounds that a case which Anubis could not decide waits for the owner, before "
        "the sentence stands.",
    )
    reprieve_rounds: float = Field(
        default=4, gt=0, le=_MAX_ROUNDS, description="The length of a reprieve."
    )
    reprieves_per_agent: int = Field(
        default=1, ge=0, description="The most reprieves that Anubis may give one agent. 0: none."
    )
    reprieves_per_cull: int = Field(
        default=2, ge=0, description="The most reprieves that Anubis may give in one cull."
    )
