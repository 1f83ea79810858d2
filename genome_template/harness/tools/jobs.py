import json

from session import Session
from text import as_data

NEEDS = "LAMARCK_API"


def jobs(session: Session, claim: str = "") -> str:
    """List paid jobs, or claim one by id and get its task. One job an episode."""
    if claim:
        return str(session.claim(claim)["task"])
    return as_data("jobs", json.dumps(session.api.call("/jobs")))
