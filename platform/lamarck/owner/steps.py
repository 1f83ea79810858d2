"""Transcript entries of every dialect, and the proxy's events, in one shape that can be shown."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import BaseModel, Field

from lamarck_gateway.models import transcripts
from lamarck_gateway.models.transcripts import Entry
from lamarck_ledger.dollars import Nanos, to_nanos
from lamarck_ledger.events import Event


class Passage(BaseModel):
    role: str
    text: str


class Step(BaseModel):
    id: str
    at: float
    permit: str
    kind: Literal["prompt", "reply", "report", "egress"]
    title: str = Field(description="The model, the tool or the request.")
    outcome: str = ""
    problem: str | None = Field(default=None, description="Why it was refused, or failed.")
    seen: bool = Field(default=True, description="False where there is only the harness's word.")
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Nanos = 0
    passages: list[Passage] = Field(default=[], description="Of a prompt, only what is new.")


def of(happenings: Iterable[Entry | Event]) -> list[Step]:
    """A request's reply joins it, when both are here."""
    found: dict[str, Step] = {}
    for each in happenings:
        step = _of_entry(each) if isinstance(each, Entry) else _of_event(each)
        asked = found.get(f"event-{each.facts.get('request')}") if isinstance(each, Event) else None
        if asked:
            asked.outcome, asked.problem = step.outcome, step.problem
        else:
            found[step.id] = step
    return list(found.values())


def _of_entry(entry: Entry) -> Step:
    data = entry.data
    title = data.get("model") or data.get("name") or ""
    step = Step(
        id=f"entry-{entry.id}", at=entry.at, permit=entry.permit, kind="report", title=title
    )
    step.seen, step.outcome = entry.seen, entry.status or ""
    if entry.kind == transcripts.PROMPT:
        step.kind = "prompt"
        parts = [(_role(message), "\n".join(_texts(message))) for message in data["messages"]]
    elif entry.kind == transcripts.REPLY:
        tokens = data["tokens"] or {}
        step.kind, step.problem, step.cost = "reply", data["error"], to_nanos(data["cost"])
        step.input_tokens, step.output_tokens = tokens.get("input", 0), tokens.get("output", 0)
        calls = [("tool call", f"{it['name']} {it['arguments']}") for it in data["tool_calls"]]
        parts = [("reasoning", data["reasoning"]), ("assistant", data["text"]), *calls]
    else:
        parts = [(name, str(value)) for name, value in data.items() if name not in ("name", "via")]
    step.passages = [Passage(role=role, text=text) for role, text in parts if text]
    return step


def _of_event(event: Event) -> Step:
    facts = event.facts
    step = Step(
        id=f"event-{event.id}",
        at=event.at,
        permit=facts["permit"],
        kind="egress",
        title=event.text or "",
        problem=facts.get("reason") or facts.get("failure"),
    )
    if event.kind == "egress.refused":
        step.outcome = "refused"
    elif event.kind == "egress.reply":
        step.title = f"The reply to event {facts['request']}"
        step.outcome = f"{facts['status'] or 'no status'}, {facts['received_bytes']:,} bytes"
    return step


def _role(message: dict[str, Any]) -> str:
    return str(message.get("role") or message.get("type") or "input")


def _texts(part: Any) -> Iterator[str]:
    """Text as it is, and anything else, such as a tool's definition, as JSON."""
    if isinstance(part, str):
        yield part
    elif isinstance(part, list):
        for each in part:
            yield from _texts(each)
    elif isinstance(part, dict):
        rest = {name: value for name, value in part.items() if name != "role" and value}
        words = [rest.pop(name) for name in ("content", "text", "output") if name in rest]
        yield from _texts(words)
        if rest.keys() - {"type", "tool_call_id", "tool_use_id", "call_id"}:
            yield json.dumps(rest, ensure_ascii=False)
    else:
        yield json.dumps(part)
