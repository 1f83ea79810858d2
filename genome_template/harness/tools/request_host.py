from session import Session

NEEDS = "LAMARCK_API"


def request_host(session: Session, host: str, reason: str) -> str:
    """Ask your owner to allow a host that the proxy refuses."""
    session.api.call("/hosts", {"host": host, "reason": reason})
    return "Asked. The host stays closed until the owner allows it."
