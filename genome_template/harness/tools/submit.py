from session import Session

NEEDS = "LAMARCK_API"


def submit(session: Session, answer: str) -> str:
    """Hand in the answer to your job, once. The verdict comes at your next wake."""
    if session.depth:
        raise PermissionError("a sub-agent cannot hand in the job; reply with what you found")
    session.submit(answer)
    return "Submitted."
