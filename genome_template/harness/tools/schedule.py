import json
import re
from datetime import datetime
from typing import Literal

from session import Session
from wake import GENOME

NEEDS = "LAMARCK_API"
MAX_WAKES = 20
FORMS = {
    "every": r"\d+(\.\d+)?[smhdw]",
    "cron": r"\S+( \S+){4}",
    "at": r"\d{4}-.+",
    "on": "message|verdict|grant",
}


def schedule(
    session: Session,
    action: Literal["list", "every", "cron", "at", "on", "remove"],
    value: str = "",
    task: str = "",
) -> str:
    """List your wakes, remove one by number, or add one: every 30m, cron 0 9 * * * (UTC), at an ISO
    time, on message, verdict or grant."""
    wakes = session.episode.schedule
    if action == "remove":
        if not value.isdecimal() or not 1 <= int(value) <= len(wakes):
            raise ValueError(f"value must be a number from 1 to {len(wakes)}")
        del wakes[int(value) - 1]
    elif action != "list":
        if not re.fullmatch(FORMS[action], value):
            raise ValueError(f"the value for {action} must match {FORMS[action]}")
        if len(wakes) >= MAX_WAKES:
            raise ValueError(f"you have {MAX_WAKES} wakes, the most that count; remove one first")
        if action == "at":
            datetime.fromisoformat(value)
        wakes.append({action: value, **({"task": task} if task else {})})
    lines = [json.dumps(wake, ensure_ascii=False) for wake in wakes]
    if action != "list":  # JSON is YAML too
        listed = "".join(f"\n  - {line}" for line in lines) or " []"
        (GENOME / "schedule.yaml").write_text(f"wakes:{listed}\n", "utf-8")
    return "\n".join(f"{n}: {line}" for n, line in enumerate(lines, 1)) or "You have no wakes."
