"""What the model is told. The system prompt is built once, so that caches stay warm."""

import json

from skills import skill_index
from text import as_data, clip, prompt, read
from verdicts import examples
from wake import GENOME, Wake

MAX_MEMORY_CHARACTERS = 4000
MAX_LESSONS_CHARACTERS = 2000


def system_prompt(wake: Wake) -> str:
    """Parts that seldom change come first."""
    shown = [f"Task: {each.task}\nAnswer: {each.solution}" for each in examples(wake.knobs)]
    lessons = read(GENOME / "LESSONS.md").partition("\n")[2]
    memory = read(GENOME / "MEMORY.md").removeprefix("# Memory")
    parts = [
        read(GENOME / "SOUL.md").strip(),
        prompt("system"),
        section("Ancestry", clip(read(GENOME / "ANCESTRY.md"), 2000)),
        section("Your answers that passed", "\n\n".join(shown)),
        section("Skills", skill_index()),
        section("Memory", clip(memory, MAX_MEMORY_CHARACTERS)),
        section("Latest lessons", lessons[-MAX_LESSONS_CHARACTERS:]),
    ]
    return "\n\n".join(part for part in parts if part)


def briefing(wake: Wake) -> str:
    """The first message: all that differs from wake to wake, with the task last."""
    parts = [section("Scoreboard (dollars)", json.dumps(wake.scoreboard)), *news(wake)]
    if wake.task:
        parts.append(section("Your job" if wake.job else "Your task", wake.task, strip=False))
        if wake.job and wake.job.get("files"):
            parts.append("The job's files are in /job. What you change there is handed in.")
    else:
        if wake.jobs:
            parts.append(section("Job board", as_data("jobs", json.dumps(wake.jobs))))
        parts.append("You have no task. Do what is worth its cost, or say so and go back to sleep.")
    return "\n\n".join(parts)


def news(wake: Wake) -> list[str]:
    """The inbox, and the checker's verdicts on earlier work."""
    inbox = [
        f"From your owner: {item['text']}"
        if item["kind"] == "message"
        else as_data(item["kind"], clip(item["text"], 4000))
        for item in wake.inbox
    ]
    verdicts = [
        f"{'Passed' if verdict['passed'] else 'Failed'}: "
        + as_data(
            "checker",
            "\n".join(
                f"{key}: {clip(str(verdict[key]), 800)}"
                for key in ("task", "answer", "feedback")
                if verdict.get(key)
            ),
        )
        for verdict in wake.verdicts[-5:]
    ]
    parts = [section("Inbox", "\n".join(inbox)), section("Verdicts", "\n".join(verdicts))]
    return [part for part in parts if part]


def section(title: str, body: str, strip: bool = True) -> str:
    return f"# {title}\n{body.strip() if strip else body}" if body.strip() else ""
