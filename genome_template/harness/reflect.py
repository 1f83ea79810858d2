"""One model call after the work, to keep lessons, memory and skills, and perhaps patch the code."""

import json
from typing import Any

from session import Session
from text import as_data, clip, log, prompt, read
from wake import GENOME, HARNESS, Json

MIN_SECONDS = 15
MAX_ITEMS = 5  # of each kind


def reflect(session: Session, answer: str) -> None:
    if not worthwhile(session):
        return
    messages = [
        {"role": "system", "content": prompt("reflect")},
        {"role": "user", "content": record(session, answer)},
    ]
    reply = session.model.ask(messages, session.wake.knobs.max_tokens)
    try:
        found, _ = json.JSONDecoder().raw_decode(reply.text, reply.text.index("{"))
    except ValueError:
        log("The reflection held no JSON object, so nothing was kept.")
        return
    keep(session, found)


def worthwhile(session: Session) -> bool:
    wake = session.wake
    if wake.knobs.reflect != "auto":
        return wake.knobs.reflect == "always"
    if wake.knobs.approach != "loop" or wake.seconds_left() < MIN_SECONDS:
        return False  # only the loop reads what reflection writes
    # A model with no native tools must first show, by calling one, that it can follow a format.
    news = wake.inbox or any(not v["passed"] or v.get("feedback") for v in wake.verdicts)
    return bool(session.record or (news and wake.model.tools))


def record(session: Session, answer: str) -> str:
    from context import news

    wake = session.wake
    files = sorted(str(path.relative_to(GENOME)) for path in HARNESS.rglob("*.py"))
    return "\n\n".join(
        [
            f"# Your harness\n{' '.join(files)}",
            f"# harness/harness.yaml\n{read(HARNESS / 'harness.yaml')}",
            f"# harness/prompts/system.md\n{prompt('system')}",
            f"# Already kept\n{read(GENOME / 'MEMORY.md')}{read(GENOME / 'LESSONS.md')[-2000:]}",
            *news(wake),
            f"# Task\n{clip(wake.task or 'None was given.', 3000)}",
            "# Tool calls\n" + as_data("tools", clip("\n".join(session.record), 6000)),
            f"# Answer\n{clip(answer, 1000)}",
        ]
    )


def keep(session: Session, found: Json) -> None:
    from toolbox import call_tool

    def items(key: str) -> list[Any]:
        value = found.get(key) or []
        return (value if isinstance(value, list) else [value])[:MAX_ITEMS]

    for key, action in (("lessons", "lesson"), ("memory", "add"), ("ideas", "idea")):
        for text in items(key):
            call_tool(session, "memory", {"action": action, "text": text})
    for skill in items("skills"):
        if isinstance(skill, dict):
            call_tool(session, "skill", skill | {"action": "save"})
    for patch in items("harness_patch")[:1]:
        result = call_tool(session, "harness_patch", patch)
        if result.failed:
            lesson = f"A harness patch from reflection was not applied. {clip(result.text, 400)}"
            call_tool(session, "memory", {"action": "lesson", "text": lesson})
