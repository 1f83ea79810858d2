"""Why nothing more can be done for now. Each message says what would change that."""

from dataclasses import dataclass
from enum import StrEnum

from lamarck_ledger.dollars import to_text
from lamarck_ledger.money.caps import Cap


class Cause(StrEnum):
    EPISODES = "episodes"
    MINUTES = "minutes"
    PLATEAU = "plateau"
    BUDGET = "budget"
    BROKE = "broke"
    NO_WORK = "no_work"
    NO_AGENTS = "no_agents"
    FAILING = "failing"
    PROVIDER = "provider"
    SETTINGS = "settings"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Halt:
    cause: Cause
    message: str
    seconds: float | None = None  # When it will pass by itself, if it will.


EPISODES_DONE = Halt(Cause.EPISODES, "The episodes asked for are done. `lamarck run` goes on.")
TIME_IS_UP = Halt(Cause.MINUTES, "The time asked for is up. `lamarck run` goes on.")
NO_AGENTS = Halt(
    Cause.NO_AGENTS, "No agent is active. Use `lamarck spawn NAME` or `lamarck resume AGENT`."
)
NO_WORK = Halt(
    Cause.NO_WORK,
    "No work job is left to try. Add more with `lamarck jobs add FILE`, or set jobs.generators.",
)


def at_cap(cap: Cap) -> Halt:
    return Halt(
        Cause.BUDGET,
        f"{cap.title} has ${to_text(max(0, cap.amount - cap.spent))} left, which is too little "
        f"for another episode. Raise it with `{cap.command}`.",
    )


def empty_treasury(free: int) -> Halt:
    return Halt(
        Cause.BUDGET,
        f"The treasury has ${to_text(max(0, free))} left of the total budget, which is too little "
        "for another bounty. Raise it with `lamarck set budget.total USD`.",
    )


def broke(name: str, balance: int) -> Halt:
    return Halt(
        Cause.BROKE,
        f"No agent can pay for its calls: {name} has ${to_text(balance)}. Fund it with "
        f"`lamarck grant {name} USD`, or raise the seeds with `lamarck set budget.total USD`.",
    )


def plateau(jobs: int) -> Halt:
    return Halt(
        Cause.PLATEAU,
        f"The last {jobs} jobs were done no better and no cheaper. To go on for longer: "
        "`lamarck set scheduler.plateau_episodes N`.",
    )


def outage(seconds: float, cause: str) -> Halt:
    message = "The model's provider keeps failing. `lamarck doctor` tests the model and its key."
    if cause:
        message += f" The last failure: {cause:.300}"
    return Halt(Cause.PROVIDER, message, seconds)
