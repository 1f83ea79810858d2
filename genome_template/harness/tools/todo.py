from session import Session


def todo(session: Session, items: list[str] | None = None) -> str:
    """Show your to-do list, or replace it. Start finished items with [x]."""
    if items is not None:
        session.todo = [str(item) for item in items]
    return "\n".join(session.todo) or "The list is empty."
