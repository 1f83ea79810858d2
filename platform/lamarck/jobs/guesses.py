"""How many wrong answers a job can bear. Agents talk, so each one tells all the others."""

import re

from sqlalchemy import Connection, select

from lamarck.jobs.checks import Exact, Fields, Numeric
from lamarck.jobs.records import Job
from lamarck.jobs.tables import jobs

MAX_WRONG_ANSWERS = 5
_A_CHOICE = re.compile(r"\W*(yes|no|true|false|[a-j])\W*", re.IGNORECASE)
_FEW_LABELS = 10
_SAMPLE = 200


def allowed(conn: Connection, job: Job) -> int:
    """One, where the answer is one of a few that could be tried in turn."""
    if not isinstance(job.check, Exact | Numeric | Fields):
        return MAX_WRONG_ANSWERS
    like_it = select(jobs.c.answer).filter_by(source=job.source, checker=job.check.kind)
    answers = conn.scalars(like_it.limit(_SAMPLE)).all()
    labels = set(answers)
    labelled = 1 < len(labels) <= min(_FEW_LABELS, len(answers) / 2)
    return 1 if labelled or _A_CHOICE.fullmatch(job.answer) else MAX_WRONG_ANSWERS
