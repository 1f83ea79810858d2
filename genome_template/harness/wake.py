"""The wake message: everything the platform tells you when an episode starts."""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

HARNESS = Path(__file__).resolve().parent
GENOME = HARNESS.parent


class Knobs(NamedTuple):
    """The settings in harness.yaml. These defaults apply to any that it leaves out."""

    approach: str = "loop"
    examples: int = 0
    max_steps: int = 60
    max_tokens: int = 4096
    temperature: float | None = None
    stream: bool = True
    compact_at: float = 0.6
    repeat_limit: int = 3
    reflect: str = "auto"


class ModelInfo(NamedTuple):
    alias: str = "default"
    tools: bool = True
    context_tokens: int = 64_000
    max_output_tokens: int = 16_384


class Wake(NamedTuple):
    selftest: bool
    episode: str
    task: str | None
    job: Json | None
    jobs: list[Json]
    knobs: Knobs
    model: ModelInfo
    schedule: list[Json]
    scoreboard: Json
    inbox: list[Json]
    verdicts: list[Json]
    seconds: float
    started: float

    def seconds_left(self) -> float:
        return self.seconds - (time.monotonic() - self.started)

    def within(self, seconds: float) -> "Wake":
        return self._replace(seconds=seconds, started=time.monotonic())


def read_wake() -> Wake:
    message = json.loads(Path(os.environ["LAMARCK_WAKE"]).read_bytes())

    def given(section: str, names: tuple[str, ...]) -> Json:
        values = message.get(section) or {}
        return {name: values[name] for name in names if values.get(name) is not None}

    return Wake(
        selftest=message.get("mode") == "selftest",
        episode=message.get("episode", ""),
        task=message.get("task"),
        job=message.get("job"),
        jobs=message.get("jobs") or [],
        knobs=Knobs(**given("knobs", Knobs._fields)),
        model=ModelInfo(**given("model", ModelInfo._fields)),
        schedule=wakes if isinstance(wakes := message.get("schedule"), list) else [],
        scoreboard=message.get("scoreboard") or {},
        inbox=message.get("inbox") or [],
        verdicts=message.get("verdicts") or [],
        seconds=message.get("seconds") or 600,
        started=time.monotonic(),
    )
