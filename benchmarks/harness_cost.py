"""Prompt tokens, and the wait for the first model call, on one scripted 20-step task.

    python -m benchmarks.harness_cost [--runs 5] [--steps 20]

Every agent has its default tools and is told to run the same commands. Side calls count, the
reference harness's reflection among them. Tokens are counted with cl100k_base, tool definitions
included. A first run, which is not counted, fills each agent's caches and makes its home folder;
the reference harness starts without compiled files every time, as it does in a sandbox.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness_agents import (
    AGENTS,
    CONTEXT_TOKENS,
    HERMES,
    MINI,
    PEERS,
    REFERENCE,
    Agent,
    Run,
    install_and_go_offline,
    play,
)
from lamarck_boot.scripted import Reply, Request
from lamarck_boot.stubs import Stubs

TASK = "Write the parts of the report one at a time, check each, and say when all are there."
_COUNT = """
import json, sys, litellm
for body in json.load(sys.stdin):
    print(litellm.token_counter("gpt-4", messages=body["messages"], tools=body.get("tools")))
"""


def work(agent: Agent, folder: Path, steps: int, agent_api: str) -> Run:
    commands = [
        f"seq -f 'line %g of part {n} of the report' 20 | tee part-{n}.txt" for n in range(steps)
    ]
    replies = map(agent.shell, commands)

    def script(request: Request) -> Reply:
        if not request.body.get("tools"):
            return Reply("{}")
        return next(replies, None) or agent.finish("All the parts are there.")

    # Without these the reference harness would leave out the platform's tools.
    variables = {"LAMARCK_API": agent_api, "LAMARCK_SELFTEST": "true"}
    variables |= {"PYTHONDONTWRITEBYTECODE": "1"} if agent is REFERENCE else {}
    run = play(
        lambda url: agent.command(folder, url, TASK, CONTEXT_TOKENS), folder, script, 300, variables
    )
    if run.status != 0 or len(list(folder.glob("part-*.txt"))) != steps:
        raise SystemExit(f"{agent.name} did not finish the task:\n{run.errors[-2000:]}")
    return run


def prompt_tokens(run: Run) -> list[int]:
    """LiteLLM, which comes with mini-swe-agent, ships the tokenizer."""
    counted = subprocess.run(
        [PEERS / MINI.name / "bin/python", "-c", _COUNT],
        input=json.dumps([request.body for request in run.requests]),
        env={"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return list(map(int, counted.stdout.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    install_and_go_offline(list(AGENTS.values()))
    agent_api = Stubs().variables["LAMARCK_API"]
    print("| Agent | Tools | Calls | First prompt | All prompts | First call, median ms |")
    print("|---" * 6 + "|")
    tokens, waits = {}, {}
    for agent in AGENTS.values():
        with tempfile.TemporaryDirectory() as home:
            work(agent, Path(home, "warm"), 1, agent_api)
            runs = [
                work(agent, Path(home, f"run-{n}"), options.steps, agent_api)
                for n in range(options.runs)
            ]
        counts = prompt_tokens(runs[0])
        tools = max(len(request.body.get("tools", ())) for request in runs[0].requests)
        tokens[agent] = sum(counts)
        waits[agent] = statistics.median(run.first_call_seconds for run in runs)
        figures = (tools, len(counts), counts[0], tokens[agent], round(waits[agent] * 1000))
        print(f"| {agent.name} |", " | ".join(f"{figure:,}" for figure in figures), "|", flush=True)
    print(
        f"\nBeside Hermes: {tokens[REFERENCE] / tokens[HERMES]:.0%} of the prompt tokens, and a "
        f"first call {waits[HERMES] / waits[REFERENCE]:.1f} times sooner."
    )


if __name__ == "__main__":
    main()
