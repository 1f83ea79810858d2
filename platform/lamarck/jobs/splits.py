"""Which split a job belongs to. Prompts that differ only in case or spacing share one."""

import hashlib
import unicodedata
from collections.abc import Sequence

from lamarck.jobs.records import Split

MIN_JOBS_TO_DIVIDE = 20
_SHARES = (Split.WORK, Split.WORK, Split.WORK, Split.GATE, Split.SEALED)


def fingerprint(prompt: str) -> str:
    words = unicodedata.normalize("NFKC", prompt).casefold().split()
    return hashlib.sha256("".join(words).encode()).hexdigest()[:32]


def divide(fingerprints: Sequence[str]) -> dict[str, Split]:
    """Share one file's unsplit jobs 60/20/20, whatever their order in it."""
    if len(fingerprints) < MIN_JOBS_TO_DIVIDE:
        return dict.fromkeys(fingerprints, Split.WORK)
    ranked = sorted(set(fingerprints))
    return {each: _SHARES[rank * len(_SHARES) // len(ranked)] for rank, each in enumerate(ranked)}
