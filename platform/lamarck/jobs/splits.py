"""Which split a job belongs to. Prompts that differ only in case or spacing share one."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence

from lamarck.jobs.checks import Check, Function
from lamarck.jobs.records import Split

MIN_JOBS_TO_DIVIDE = 20
_SHARES = (Split.WORK, Split.WORK, Split.WORK, Split.GATE, Split.SEALED)


def fingerprint(prompt: str) -> str:
    words = unicodedata.normalize("NFKC", prompt).casefold().split()
    return hashlib.sha256("".join(words).encode()).hexdigest()[:32]


def likeness(check: Check) -> str | None:
    """Jobs with the same function tests are one task, however each is worded."""
    if isinstance(check, Function) and (check.tests or check.cases):
        return fingerprint(f"{check.tests}{sorted(map(repr, check.cases))}")
    return None


def divide(fingerprints: Sequence[str]) -> dict[str, Split]:
    """Share one file's unsplit jobs 60/20/20, whatever their order in it."""
    if len(fingerprints) < MIN_JOBS_TO_DIVIDE:
        return dict.fromkeys(fingerprints, Split.WORK)
    return _in_order(sorted(set(fingerprints)))


def by_age(oldest_first: Sequence[str], known: Mapping[str, Split]) -> dict[str, Split]:
    """A commit's files hold every earlier fix, so none is in a more open split than an earlier."""
    last_known = max((at for at, each in enumerate(oldest_first) if each in known), default=-1)
    newer = oldest_first[last_known + 1 :]
    proposed = _in_order(newer) if len(newer) >= MIN_JOBS_TO_DIVIDE else {}
    order, floor, found = list(Split), Split.WORK, {}
    for each in oldest_first:
        floor = max(floor, known.get(each) or proposed.get(each, floor), key=order.index)
        found[each] = known.get(each, floor)
    return found


def _in_order(ranked: Sequence[str]) -> dict[str, Split]:
    return {each: _SHARES[rank * len(_SHARES) // len(ranked)] for rank, each in enumerate(ranked)}
