"""Approaches that make one short call and offer no tools: cheap, and fit for small models."""

import re
import sys
from typing import NamedTuple

from agent_api import Refused
from session import Session
from text import log
from verdicts import examples
from wake import Json

RUN_SECONDS = 5


class Approach(NamedTuple):
    instruction: str
    max_tokens: int
    prefill: str = ""  # the reply is begun for the model, which continues it
    stop: list[str] | None = None
    runs_code: bool = False


APPROACHES = {
    "direct": Approach("Reply with the answer only.", 48),
    "program": Approach(
        "Write a short Python program that prints the answer.",
        160,
        prefill="```python\n",
        stop=["\n```"],
        runs_code=True,
    ),
    "expression": Approach(
        "Write one line of Python that prints the answer.",
        64,
        prefill="```python\nimport math\nprint(",
        stop=["\n"],
        runs_code=True,
    ),
}


def solve(session: Session) -> tuple[str, str]:
    """The answer, and the reply that led to it."""
    task = session.wake.task or claim_a_job(session)
    if not task:
        return "", ""
    knobs = session.wake.knobs
    approach = APPROACHES[knobs.approach]
    # What changes from task to task comes last, so that the provider's cache covers the rest.
    messages: list[Json] = [{"role": "system", "content": approach.instruction}]
    for example in examples(knobs):
        messages.append({"role": "user", "content": example.task})
        messages.append({"role": "assistant", "content": example.solution})
    messages.append({"role": "user", "content": task})

    text = complete(session, approach, messages)
    if not approach.runs_code:
        return text.strip(), text.strip()
    code = code_in(text)
    return run_code(session, code), f"```python\n{code}\n```"


def complete(session: Session, approach: Approach, messages: list[Json]) -> str:
    temperature = session.wake.knobs.temperature or 0
    begun = [{"role": "assistant", "content": approach.prefill}] if approach.prefill else []
    reply = session.model.ask(
        messages + begun, approach.max_tokens, temperature=temperature, stop=approach.stop
    )
    # Some servers repeat the prefill in the reply, and some models ignore it and start again.
    rest = reply.text.removeprefix(approach.prefill.rpartition("\n")[2])
    text = reply.text if reply.text.startswith("```") else approach.prefill + rest
    said = reply.text.strip() and (not approach.runs_code or is_python(code_in(text)))
    if session.wake.model.tools:
        again = reply.cut_off or not said
    else:  # a model too small for tools would only ramble if given more room
        again = reply.cut_off and not reply.text.strip()
    if not again:
        return text
    # The model may need room to reason or to answer, or cannot continue a reply.
    room = session.wake.knobs.max_tokens
    return session.model.ask(messages, room, temperature=temperature).text


def code_in(text: str) -> str:
    fenced = re.search(r"```[^\n]*\n?(.*?)(?:```|\Z)", text, re.DOTALL)
    return (fenced[1] if fenced else text).strip()


def is_python(code: str) -> bool:
    try:
        compile(code, "reply", "exec")
    except (SyntaxError, ValueError):
        return False
    return bool(code)


def run_code(session: Session, code: str) -> str:
    """What the code prints, or nothing if it fails."""
    from processes import run

    done = run([sys.executable, "-c", code], session.time_limit(RUN_SECONDS), merge_errors=False)
    session.report("python", {"code": code}, done.output + done.errors, "loop")
    return done.output.strip() if done.status == 0 else ""


def claim_a_job(session: Session) -> str | None:
    for offer in session.wake.jobs:
        try:
            return str(session.claim(str(offer["id"]))["task"])
        except Refused as error:
            log(f"Could not claim job {offer['id']}: {error}")
    return None
