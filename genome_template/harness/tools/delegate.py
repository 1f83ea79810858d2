from concurrent.futures import ThreadPoolExecutor

from agent_api import Refused
from guards import money_left
from loop import Loop
from model import ModelUnavailable
from session import Session
from text import clip, prompt

NEEDS = "LAMARCK_API"
MAX_TASKS = 8
MAX_DEPTH = 2


def delegate(session: Session, tasks: list[str], cap: float | None = None) -> str:
    """Run tasks in parallel, each by a sub-agent that has your tools and files and sees only its
    task. Each may spend `cap` dollars of yours."""
    if session.depth >= MAX_DEPTH:
        raise RecursionError("sub-agents nest no deeper; do this yourself")
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise ValueError(f"give from 1 to {MAX_TASKS} tasks")
    if cap is None and (money := money_left(session, session.api.call("/scoreboard"))) is not None:
        cap = money / (len(tasks) + 1)  # an equal share is kept for the parent
    with ThreadPoolExecutor(len(tasks)) as pool:
        reports = pool.map(lambda task: _work(session, str(task), cap), tasks)
        return "\n\n".join(f"## Task {n}\n{report}" for n, report in enumerate(reports, 1))


def _work(parent: Session, task: str, cap: float | None) -> str:
    terms = {"name": " ".join(task.split())[:60], "cap": None if cap is None else f"{cap:.9f}"}
    try:
        token = parent.api.call("/subagents", terms)["token"]
    except Refused as error:  # what the others found is paid for, and must not be lost
        return f"Not started: {error}"
    # It must finish in time for the parent to use what it found.
    seconds = parent.time_limit(parent.wake.seconds)
    session = Session(parent.wake.within(seconds), token, parent.episode, parent.depth + 1)
    with session.cleanup:
        try:
            if answer := Loop(session, f"{prompt('subagent')}\n\n{task}").run():
                return answer
            reason = "it gave no answer"
        except ModelUnavailable as error:
            reason = str(error)
    return f"Unfinished: {reason}\n" + clip("\n".join(session.record), 2000)
