"""Whether an answer is right. Feedback reaches the agent, so it gives no hint of the answer."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lamarck.jobs.records import Job
from lamarck_ledger.errors import LamarckError


class CheckerFailed(LamarckError):
    """The check could not be made, so there is no verdict."""


@dataclass(frozen=True)
class Checked:
    passed: bool
    feedback: str


def _exact(job: Job, answer: str) -> Checked:
    # An accent may be saved as one code point or two, and nobody can see which.
    given, expected = (unicodedata.normalize("NFC", text.strip()) for text in (answer, job.answer))
    if given == expected:
        return Checked(True, "Correct.")
    return Checked(False, "Wrong. The whole answer must match exactly, with nothing added.")


CHECKERS: Mapping[str, Callable[[Job, str], Checked]] = {"exact": _exact}


def check(job: Job, answer: str) -> Checked:
    if job.checker not in CHECKERS:
        raise CheckerFailed(f"Job {job.id} needs the checker {job.checker!r}, which is unknown.")
    return CHECKERS[job.checker](job, answer)
