from session import Session

NEEDS = "LAMARCK_API"


def request_child(
    session: Session,
    letter: str | None = None,
    name: str | None = None,
    seed: float | None = None,
    unfinished: list[str] | None = None,
) -> str:
    """Ask for a child, who inherits your files as this episode leaves them. You pay its seed, in
    dollars."""
    dollars = None if seed is None else f"{seed:.9f}"
    body = {"letter": letter, "name": name, "seed": dollars, "unfinished": unfinished}
    session.api.call("/children", body)
    return "Asked. It is decided when this episode ends."
