from session import Session

NEEDS = "LAMARCK_API"


def appeal(session: Session, plea: str) -> str:
    """Plead against being culled, with evidence."""
    session.api.call("/appeal", {"plea": plea})
    return "Your plea is on record."
