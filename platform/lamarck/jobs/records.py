"""What the rest of the platform knows of jobs.

Only `Job` and `NewJob` hold the expected answer. `Offer`, `Claim` and `Verdict` are what an agent
may see.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

MAX_ID_CHARS = 128
MAX_PROMPT_CHARS = 100_000
MAX_ANSWER_CHARS = 100_000


class Split(StrEnum):
    WORK = "work"
    GATE = "gate"
    SEALED = "sealed"


class Status(StrEnum):
    OPEN = "open"
    CLAIMED = "claimed"
    SOLVED = "solved"
    RETIRED = "retired"
    """Answered wrongly so often that a further try would be a guess by elimination."""


@dataclass(frozen=True, slots=True)
class NewJob:
    prompt: str
    answer: str
    id: str | None = None
    split: Split | None = None
    bounty: int | None = None
    """None: the one that it is added with."""
    checker: str = "exact"
    source: str = ""
    """The file or generator that it came from."""
    line: int = 0


@dataclass(frozen=True, slots=True)
class Rejection:
    line: int
    reason: str


@dataclass(frozen=True)
class Added:
    added: int
    rejected: list[Rejection]
    repeated: int
    """Rows that the board already held, unchanged."""


@dataclass(frozen=True)
class Job:
    id: str
    prompt: str
    answer: str
    checker: str
    split: Split
    status: Status
    bounty: int | None
    """None: the colony's default when the job is claimed."""
    claims: int
    wrong_answers: int
    source: str


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    split: Split
    status: Status
    bounty: int | None
    claims: int
    preview: str


@dataclass(frozen=True)
class Offer:
    id: str
    bounty: int
    preview: str


@dataclass(frozen=True)
class Claim:
    episode: str
    agent: str
    job: str
    task: str
    bounty: int
    """What a pass will pay."""


@dataclass(frozen=True)
class Verdict:
    job: str
    episode: str
    task: str
    answer: str
    """What the agent handed in; empty if nothing."""
    passed: bool
    feedback: str
    paid: int


class Score(NamedTuple):
    passed: int
    tried: int
