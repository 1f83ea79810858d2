"""What the loop and the tools share. A sub-agent has its own Session, in the same Episode."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar
from urllib.parse import quote

from agent_api import AgentApi
from model import Model
from text import clip
from wake import Json, Wake

Kept = TypeVar("Kept")


class Episode:
    def __init__(self, wake: Wake) -> None:
        self.job = wake.job
        self.submitted = False
        self.schedule = list(wake.schedule)
        self.skills_used: set[str] = set()


class Session:
    def __init__(self, wake: Wake, token: str, episode: Episode, depth: int = 0) -> None:
        self.wake = wake
        self.depth = depth  # 0 for the agent itself, 1 for its sub-agents
        self.episode = episode
        self.api = AgentApi(token)
        self.model = Model(wake, token)
        self.todo: list[str] = []
        self.record: list[str] = []  # one line for each tool call, for reflection
        self.cleanup = ExitStack()  # closed when the session ends
        self._kept: dict[str, Any] = {}

    def keep(self, name: str, make: Callable[[ExitStack], Kept]) -> Kept:
        """Something made on first use that lasts between tool calls, such as a browser."""
        if name not in self._kept:
            with ExitStack() as cleanup:
                self._kept[name] = make(cleanup)
                self.cleanup.push(cleanup.pop_all())
        kept: Kept = self._kept[name]
        return kept

    def environment(self) -> dict[str, str]:
        """For child processes, so that what a sub-agent starts spends under its cap."""
        keys = ("LAMARCK_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")
        return {**os.environ, **dict.fromkeys(keys, self.api.token)}

    def time_limit(self, wanted_seconds: float) -> float:
        """How long a tool may take and still leave time to answer."""
        return max(min(wanted_seconds, self.wake.seconds_left() * 0.75), 0.1)

    def claim(self, job_id: str) -> Json:
        job: Json = self.api.call(f"/jobs/{quote(job_id, safe='')}/claim", {})
        self.episode.job = job
        return job

    def submit(self, answer: str) -> None:
        self.api.call("/submit", {"answer": answer})
        self.episode.submitted = True

    def report(self, name: str, arguments: Json, result: str, via: str) -> None:
        """Show a tool call in the owner's transcript."""
        shown = {
            key: clip(str(value), 4000) if len(str(value)) > 4000 else value
            for key, value in arguments.items()
        }
        self.record.append(f"{name}({clip(str(arguments), 300)}) -> {clip(result, 300)}")
        report = {"name": name, "arguments": shown, "result": clip(result, 4000), "via": via}
        self.api.attempt("/reports", {"kind": "tool", **report})
