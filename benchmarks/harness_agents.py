"""The reference harness and its peers, each run by itself against a scripted provider."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lamarck_boot.scripted import Reply, Request, ScriptedModel, ToolCall

TEMPLATE = Path(__file__).resolve().parents[1] / "genome_template"
PEERS = Path.home() / ".cache" / "lamarck" / "peers"
CONTEXT_TOKENS = 64_000  # the least that Hermes takes
_OFFLINE = "LAMARCK_BENCHMARK_OFFLINE"

type Command = tuple[list[str], dict[str, str]]


@dataclass(frozen=True)
class Agent:
    name: str
    shell_tool: str
    command: Callable[[Path, str, str, int], Command]
    """From a folder, the provider's URL, the task and the size of the context window."""
    requirement: str | None = None
    last_command: str | None = None
    """For an agent that ends with a command, not with text."""

    def shell(self, command: str, **faults: object) -> Reply:
        return Reply(tool_calls=[ToolCall(self.shell_tool, {"command": command})], **faults)

    def finish(self, answer: str) -> Reply:
        return self.shell(self.last_command) if self.last_command else Reply(answer)


@dataclass(frozen=True)
class Run:
    status: int | None
    """None when it had to be stopped."""
    output: str
    errors: str
    requests: list[Request]
    first_call_seconds: float | None


def reference_command(folder: Path, wake: Mapping[str, object]) -> Command:
    """The folder becomes a founder's genome, unless it is one already."""
    if not (folder / "harness").exists():
        unwanted = shutil.ignore_patterns("__pycache__")
        shutil.copytree(TEMPLATE, folder, ignore=unwanted, dirs_exist_ok=True)
    path = folder.parent / "wake.json"
    path.write_text(json.dumps(wake))
    return [sys.executable, "harness/main.py"], {"LAMARCK_WAKE": str(path)}


def _reference(folder: Path, url: str, task: str, context_tokens: int) -> Command:
    return reference_command(folder, {"task": task, "model": {"context_tokens": context_tokens}})


def _mini(folder: Path, url: str, task: str, context_tokens: int) -> Command:
    words = ["-m", "openai/scripted", "-t", task, "-y", "--exit-immediately"]
    return [str(PEERS / "mini-swe-agent/bin/mini"), *words], {
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }


def _hermes(folder: Path, url: str, task: str, context_tokens: int) -> Command:
    model = {"provider": "custom", "default": "scripted", "base_url": url, "api_key": "unused"}
    config = {
        "model": model | {"context_length": context_tokens},
        # Both would download something at start-up, and there is no network.
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    }
    home = folder.parent / ".hermes"
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text(json.dumps(config))
    return [str(PEERS / "hermes-agent/bin/hermes"), "-z", task], {}


REFERENCE = Agent("reference", "shell", _reference)
HERMES = Agent("hermes-agent", "terminal", _hermes, "hermes-agent==0.19.0")
MINI = Agent(
    "mini-swe-agent",
    "bash",
    _mini,
    "mini-swe-agent==2.4.6",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
)
AGENTS = {agent.name: agent for agent in (REFERENCE, HERMES, MINI)}


def play(
    command: Callable[[str], Command],
    folder: Path,
    script: Callable[[Request], Reply],
    seconds: float = 120,
    variables: Mapping[str, str] | None = None,
) -> Run:
    """Run the command, given the provider's URL, in `folder`. Its parent serves as home."""
    arrivals = []

    def timed(request: Request) -> Reply:
        arrivals.append(time.monotonic())
        return script(request)

    folder.mkdir(parents=True, exist_ok=True)
    with ScriptedModel(timed) as model:
        argv, own = command(f"{model.url}/v1")
        env = {"PATH": os.defpath, "LANG": "C.UTF-8", "OPENAI_API_KEY": "unused"}
        env |= {"HOME": str(folder.parent), "TMPDIR": str(folder.parent), **own}
        env |= {"OPENAI_BASE_URL": f"{model.url}/v1", **(variables or {})}
        started = time.monotonic()
        try:
            done = subprocess.run(
                argv, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=seconds
            )
            ending = done.returncode, done.stdout, done.stderr
        except subprocess.TimeoutExpired:
            ending = None, "", f"stopped after {seconds} s"
    return Run(*ending, model.requests, arrivals[0] - started if arrivals else None)


def install_and_go_offline(agents: list[Agent]) -> None:
    """Install the peers, then start this program again with loopback as its only network."""
    if _OFFLINE in os.environ:
        return
    for agent in agents:
        if agent.requirement:
            home = str(PEERS / agent.name)
            subprocess.run(
                ["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, home], check=True
            )
            subprocess.run(
                ["uv", "pip", "install", "-q", "-p", home, agent.requirement], check=True
            )
    walls = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-net"]
    walls += ["--unshare-pid", "--die-with-parent", "--tmpfs", "/run", "--tmpfs", "/var/tmp"]
    walls += ["--bind-try", str(PEERS), str(PEERS), "--setenv", "TMPDIR", "/var/tmp"]
    os.execvp("bwrap", ["bwrap", *walls, "--setenv", _OFFLINE, "1", *sys.orig_argv])
