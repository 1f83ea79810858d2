"""The job board as the layers above use it: add, offer, claim, submit, judge, look back."""

from lamarck.jobs.adding import add
from lamarck.jobs.catalogue import counts, get, listing
from lamarck.jobs.claims import (
    claim,
    claim_of,
    claimable,
    has_paid_work,
    offers,
    open_claims,
    submit,
)
from lamarck.jobs.judging import forget, judge
from lamarck.jobs.verdicts import (
    attempts,
    mark_delivered,
    score,
    scores,
    undelivered_verdicts,
    verdict_of,
)

__all__ = [
    "add",
    "attempts",
    "claim",
    "claim_of",
    "claimable",
    "counts",
    "forget",
    "get",
    "has_paid_work",
    "judge",
    "listing",
    "mark_delivered",
    "offers",
    "open_claims",
    "score",
    "scores",
    "submit",
    "undelivered_verdicts",
    "verdict_of",
]
