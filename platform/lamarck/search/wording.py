"""Figures as the search's messages give them."""

from lamarck.gates.evidence import Score
from lamarck_ledger.dollars import NANOS_PER_DOLLAR, to_text


def money(nanos: int) -> str:
    """Cents from a dollar up, and three significant figures below."""
    return f"${to_text(round(nanos, -7 if nanos >= NANOS_PER_DOLLAR else 3 - len(str(nanos))))}"


def share(score: Score) -> str:
    low, high = score.interval
    rate = score.passed / max(1, score.tasks)
    return f"{score.passed:>{len(str(score.tasks))}} passed  {rate:4.0%} ({low:.0%} to {high:.0%})"
