import shutil

from processes import run
from session import Session


def shell(session: Session, command: str, timeout_seconds: float = 60) -> str:
    """Run a shell command and return its output."""
    seconds = session.time_limit(timeout_seconds)
    argv = [shutil.which("bash") or "sh", "-c", command]
    return run(argv, seconds, env=session.environment()).checked()
