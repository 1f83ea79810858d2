"""What the rest of the platform knows of jobs.

Only `Job` and `NewJob` hold the expected answer. `Offer`, `Claim` and `Verdict` are what an agent
may see.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from lamarck.jobs.checks import EXACT, Check, Rubric
from lamarck_boot.tree import File
from lamarck_ledger.errors import LamarckError

MAX_ID_CHARS = 128
MAX_PROMPT_CHARS = 100_000
MAX_ANSWER_CHARS = 100_000
MAX_CHECK_CHARS = 4_000_000
BACKLOG = "backlog:"
"""Begins the source of a job that stands for a backlog's item."""
NOT_AUDITED = "It has not been audited yet. `lamarck jobs audit` does that."


class CheckerFailed(LamarckError):
    """The check could not be made, so there is no verdict."""


class CheckInterrupted(CheckerFailed):
    """The check can be made later, when the colony runs again."""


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
    QUARANTINED = "quarantined"
    WITHDRAWN = "withdrawn"
    """A backlog's item that is no longer the next, or no longer reads as it did."""


@dataclass(frozen=True, slots=True)
class NewJob:
    prompt: str
    answer: str
    id: str | None = None
    split: Split | None = None
    bounty: int | None = None
    """None: the one that it is added with."""
    check: Check = EXACT
    source: str = ""
    """The file or generator that it came from."""
    line: int = 0
    kit: str | None = None
    has_files: bool = False
    likeness: str | None = None
    """Equal for jobs that are worded differently but have one solution, as by the same tests."""
    position: int | None = None
    """Of its commit in a repository's history, counted from the first."""


@dataclass(frozen=True, slots=True)
class Rejection:
    line: int
    reason: str
    name: str | None = None
    """Of a folder or a commit, which has no line in a file."""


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
    """The expected answer or the reference solution. Some checks need none."""
    check: Check
    split: Split
    status: Status
    bounty: int | None
    """None: the colony's default when the job is claimed."""
    claims: int
    wrong_answers: int
    source: str
    fingerprint: str
    """Equal for duplicates."""
    kit: str | None
    has_files: bool
    quarantine: str | None

    @property
    def soft(self) -> bool:
        return isinstance(self.check, Rubric)


@dataclass(frozen=True)
class Submission:
    text: str
    """The answer, or the changes as a diff to read."""
    changes: Mapping[str, File | None] = field(default_factory=dict)
    run: str | None = field(default=None, compare=False, repr=False)
    """That made it, so that a judge can see which models did."""


@dataclass(frozen=True)
class Checked:
    passed: bool
    feedback: str
    soft: bool = False
    detail: str = ""
    """For the owner alone: it may quote hidden tests."""


CORRECT = Checked(True, "Correct.")
NO_ANSWER = Checked(False, "No answer was handed in.")


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    split: Split
    status: Status
    bounty: int | None
    claims: int
    preview: str
    checker: str
    quarantine: str | None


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
    has_files: bool = False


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
