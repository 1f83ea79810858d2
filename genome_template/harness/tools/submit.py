from session import Session


def submit(session: Session, answer: str) -> str:
    """Hand in the answer to your job, once. The verdict comes at your next wake."""
    session.submit(answer)
    return "Submitted."
