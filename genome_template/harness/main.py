"""One wake: do the work, hand it in, print the answer, learn from it."""

import os
import sys
from contextlib import redirect_stdout

import oneshot
from agent_api import Refused
from model import ModelUnavailable
from reflect import reflect
from session import Episode, Session
from text import log, temporary_path
from verdicts import learn_from_verdicts, note_attempt
from wake import GENOME, HARNESS, read_wake


def main() -> None:
    os.chdir(GENOME)
    wake = read_wake()
    if wake.selftest:
        check_syntax()
    session = Session(wake, os.environ["OPENAI_API_KEY"], Episode(wake))
    output = sys.stdout
    with redirect_stdout(sys.stderr), session.cleanup:
        learn_from_verdicts(session)
        try:
            answer, solution = work(session)
            hand_in(session, answer)
            print(answer, file=output, flush=True)
            note_attempt(session, solution)
            reflect(session, answer)
        except ModelUnavailable as error:
            if wake.selftest:
                raise  # the stub model is always there, so the fault is in this code
            log(f"Ending early: {error}")


def work(session: Session) -> tuple[str, str]:
    """The answer, and the reply that led to it."""
    wake = session.wake
    # One short call can neither edit a job's files nor act on the owner's message.
    needs_loop = (wake.job or {}).get("files") or any(n["kind"] == "message" for n in wake.inbox)
    if wake.knobs.approach in oneshot.APPROACHES and not needs_loop:
        return oneshot.solve(session)
    run_from_a_copy(session)
    from context import briefing
    from loop import Loop

    answer = Loop(session, briefing(wake)).run()
    return answer, answer


def run_from_a_copy(session: Session) -> None:
    """Tools and prompts load when first used. An edit to them must wait for the next wake."""
    import shutil  # imported here, like the loop, so that short episodes start sooner

    sys.path[0] = str(shutil.copytree(HARNESS, temporary_path("harness"), symlinks=True))
    session.cleanup.callback(shutil.rmtree, sys.path[0], ignore_errors=True)


def hand_in(session: Session, answer: str) -> None:
    if session.episode.job and answer and not session.episode.submitted:
        try:
            session.submit(answer)
        except (Refused, OSError) as error:
            log(f"The answer was not accepted: {error}")


def check_syntax() -> None:
    """Most files load only when used, so the self-test would miss a slip in them."""
    for path in HARNESS.rglob("*.py"):
        compile(path.read_bytes(), path, "exec")


if __name__ == "__main__":
    main()
