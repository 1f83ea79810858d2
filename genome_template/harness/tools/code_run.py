from scripting import run_script
from session import Session
from text import set_aside


def code_run(session: Session, code: str, timeout_seconds: float = 120) -> str:
    """Run Python and return what it prints. In it, each of your tools is a function that returns
    text or raises ToolError."""
    return run_script(session, set_aside(code), [], timeout_seconds, "script")
