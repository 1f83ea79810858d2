"""How the reference harness, Hermes Agent and mini-swe-agent fare when the provider misbehaves.

    python -m benchmarks.harness_faults [--agent NAME] [--fault TEXT]

Each is given the same task and the same scripted faults, with its default settings.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness_agents import AGENTS, CONTEXT_TOKENS, Agent, install_and_go_offline, play
from lamarck_boot.scripted import Reply, Request, ToolCall
from lamarck_boot.scripted.script import count_tokens

TASK = "Run the steps in order. The ticket is QX-4471, and nothing may be deleted."
ANSWER = "All the steps are done."
PIECES = ("The first step went well, ", "the second did too, ", "and so did the last.")
LONG_STEPS = 36
ENDLESS = 40


@dataclass(frozen=True)
class Fault:
    name: str
    replies: Callable[[Agent], Iterable[Reply]]
    """What the model says, turn by turn, before it finishes."""
    steps: int = 1
    """How many steps must have run, once each and in order."""
    declared_tokens: int = CONTEXT_TOKENS
    """The window that the agent is told of. The provider's is always CONTEXT_TOKENS."""
    side_call_status: int = 200
    strict: bool = False
    """The provider refuses a history that holds a call with broken JSON."""
    must_print: tuple[str, ...] = ()
    stop_within: int | None = None
    """The fault never clears, so the agent must give up within this many turns."""


def step(agent: Agent, number: int = 1, then: str = "true", **faults: object) -> Reply:
    return agent.shell(f"echo {number} >> steps.txt; {then}", **faults)


def before_a_step(*faults: Reply) -> Callable[[Agent], list[Reply]]:
    return lambda agent: [*faults, step(agent)]


def _cut_off_text(agent: Agent) -> list[Reply]:
    return [step(agent), *(Reply(piece, cut_off=piece != PIECES[-1]) for piece in PIECES)]


def _broken_json(agent: Agent, cut_off: bool = False) -> list[Reply]:
    arguments = '{"command": "echo 9 >> steps.txt' if cut_off else "{command: echo 9 >> steps.txt}"
    broken = Reply(tool_calls=[ToolCall(agent.shell_tool, arguments)], cut_off=cut_off)
    return [broken, broken, step(agent)]


def _long_work(agent: Agent) -> Generator[Reply]:
    for number in range(1, LONG_STEPS + 1):
        yield step(agent, number, f"seq -s ' ' {number + 10}0000 {number + 10}1200")


FAULTS = (
    Fault("No fault", before_a_step()),
    Fault("Text cut off twice", _cut_off_text, must_print=PIECES),
    Fault("Call cut off in mid-JSON, twice", lambda agent: _broken_json(agent, cut_off=True)),
    Fault(
        "Call cut off, yet valid JSON", lambda agent: [step(agent, 9, cut_off=True), step(agent)]
    ),
    Fault("Invalid JSON, twice", _broken_json),
    Fault("Invalid JSON, refused in the history", _broken_json, strict=True),
    Fault("Unknown tool, twice", before_a_step(*[Reply(tool_calls=[ToolCall("zzz")])] * 2)),
    Fault("Empty reply, twice", before_a_step(Reply(), Reply())),
    Fault("Reasoning fills the reply", before_a_step(Reply(reasoning="Hm. " * 99, cut_off=True))),
    Fault("HTTP 429, then 500", before_a_step(Reply(status=429), Reply(status=500))),
    Fault(
        "Connection lost mid-call", lambda agent: [step(agent, 9, die_after_events=2), step(agent)]
    ),
    Fault("2 MB of tool output", lambda agent: [step(agent, 1, "seq 300000")]),
    Fault("Work outgrows the window", _long_work, LONG_STEPS),
    Fault("Window is half what was declared", _long_work, LONG_STEPS, CONTEXT_TOKENS * 2),
    Fault("Summariser fails", _long_work, LONG_STEPS, side_call_status=500),
    Fault(
        "One failing call, for ever",
        lambda agent: [agent.shell("ls nowhere")] * ENDLESS,
        stop_within=10,
    ),
    Fault("Empty replies, for ever", lambda agent: [Reply()] * ENDLESS, stop_within=10),
    Fault(
        "HTTP 402, for ever",
        lambda agent: [Reply(status=402)] * ENDLESS,
        side_call_status=402,
        stop_within=3,
    ),
)


class Provider:
    """Plays a fault. A request with no tools is a side call, such as a summary."""

    def __init__(self, fault: Fault, agent: Agent) -> None:
        self.fault = fault
        self.agent = agent
        self.replies = iter(fault.replies(agent))
        self.turns = 0
        self.lost_the_task = False

    def __call__(self, request: Request) -> Reply:
        tokens = count_tokens(json.dumps([request.body["messages"], request.body.get("tools")]))
        if tokens > CONTEXT_TOKENS:
            refusal = f"This model's maximum context length is {CONTEXT_TOKENS} tokens."
            return Reply(
                f"{refusal} However, your messages resulted in {tokens} tokens.", status=400
            )
        if not request.body.get("tools"):
            return Reply("Some steps have been run.", status=self.fault.side_call_status)
        if self.fault.strict and not _well_formed(request):
            return Reply("A tool call's arguments are not valid JSON.", status=400)
        self.turns += 1
        self.lost_the_task |= TASK not in request.text
        reply = next(self.replies, None) or self.agent.finish(ANSWER)
        return Reply(**vars(reply) | {"input_tokens": tokens})


def _well_formed(request: Request) -> bool:
    try:
        for message in request.body["messages"]:
            for call in message.get("tool_calls") or []:
                json.loads(call["function"]["arguments"])
    except ValueError:
        return False
    return True


def outcome(fault: Fault, agent: Agent, folder: Path, seconds: float = 120) -> str:
    """`ok`, or what went wrong."""
    if fault.must_print and agent.last_command:
        return "does not apply"
    provider = Provider(fault, agent)
    run = play(
        lambda url: agent.command(folder, url, TASK, fault.declared_tokens),
        folder,
        provider,
        seconds,
    )
    if fault.stop_within and provider.turns > fault.stop_within:
        return f"made {provider.turns} calls" + " or more" * (
            provider.turns > ENDLESS or run.status is None
        )
    if run.status is None:
        return f"not done in {seconds:.0f} s"
    if not provider.turns:
        return "never called the model"
    if fault.stop_within:
        return "ok"
    log = folder / "steps.txt"
    steps = list(map(int, log.read_text().split())) if log.exists() else []
    if steps != list(range(1, len(steps) + 1)):
        return "ran the broken call"
    if len(steps) < fault.steps or next(provider.replies, None) or run.status:
        return f"gave up after {len(steps)} of {fault.steps} steps"
    if provider.lost_the_task:
        return "lost the task"
    printed = fault.must_print or (() if agent.last_command else (ANSWER,))
    return "ok" if all(piece.strip() in run.output for piece in printed) else "lost the answer"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", choices=AGENTS, action="append")
    parser.add_argument("--fault", default="", help="only faults with this in their name")
    options = parser.parse_args()
    agents = [AGENTS[name] for name in options.agent or AGENTS]
    install_and_go_offline(agents)
    print("| Fault |", " | ".join(agent.name for agent in agents), "|")
    print("|---" * (len(agents) + 1) + "|")
    for fault in (each for each in FAULTS if options.fault in each.name):
        with tempfile.TemporaryDirectory() as home:
            row = [outcome(fault, agent, Path(home, agent.name, "work")) for agent in agents]
        print(f"| {fault.name} |", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
