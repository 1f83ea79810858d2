from session import Session

NEEDS = "LAMARCK_API"


def blocked(session: Session, tried: str, needs: str) -> str:
    """Hand a backlog item that you cannot finish back to your owner."""
    session.api.call("/blocked", {"tried": tried, "needs": needs})
    session.episode.job = None  # so that the final reply is not handed in
    return "Your owner will be told."
