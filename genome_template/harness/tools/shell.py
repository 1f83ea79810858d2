from processes import in_shell, run
from session import Session


def shell(session: Session, command: str, timeout_seconds: float = 60) -> str:
    """Run a shell command and return its output."""
    seconds = session.time_limit(timeout_seconds)
    return run(in_shell(command), seconds, env=session.environment()).checked()
