"""The wake message: everything that the platform tells a harness."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import Connection

from lamarck.genomes import layout
from lamarck.genomes.documents import BadDocument, manifest_of, read_mapping
from lamarck.settings.live import Revision
from lamarck_boot.tree import Tree

type Scoreboard = Callable[[Connection, str, Revision], Mapping[str, object]]
"""An agent's live figures. Ranks and culls belong to a higher layer, which supplies this."""


@dataclass(frozen=True)
class Setup:
    """What the genome says about how to run it."""

    entrypoint: str
    knobs: Mapping[str, object]
    config: Mapping[str, Any]
    schedule: object
    problems: tuple[str, ...]


def setup_of(genome: Tree) -> Setup:
    """Raises BadDocument for a broken harness.yaml. The other files fall back to defaults."""
    manifest = manifest_of(layout.inside(genome, layout.HARNESS))
    documents: dict[str, dict[str, Any]] = {}
    problems = []
    for path in ("config.yaml", "schedule.yaml"):
        try:
            documents[path] = read_mapping(genome, path)
        except BadDocument as error:
            documents[path] = {}
            problems.append(f"{error} It was ignored.")
    return Setup(
        manifest.entrypoint,
        manifest.knob_values(),
        documents["config.yaml"],
        documents["schedule.yaml"].get("wakes", []),
        tuple(problems),
    )


@dataclass(frozen=True)
class News:
    """The part of the message that changes from wake to wake."""

    mode: str
    agent: str
    episode: str
    task: str | None
    seconds: float
    scoreboard: Mapping[str, object]
    job: Mapping[str, object] | None = None
    jobs: Sequence[Mapping[str, object]] = field(default_factory=list)
    inbox: Sequence[Mapping[str, object]] = field(default_factory=list)
    verdicts: Sequence[Mapping[str, object]] = field(default_factory=list)


def wake_message(news: News, setup: Setup, revision: Revision) -> dict[str, object]:
    models = revision.settings.models
    problems = list(setup.problems)
    alias = str(setup.config.get("model", "default"))
    if alias not in models:
        if alias != "default":
            problems.append(f"config.yaml names a model that is not one of: {', '.join(models)}.")
        alias = revision.settings.default_alias
    return asdict(news) | {
        "inbox": [*news.inbox, *({"kind": "problem", "text": text} for text in problems)],
        "knobs": setup.knobs,
        "config": setup.config,
        "schedule": setup.schedule,
        "model": {
            "alias": alias,
            "tools": models[alias].tools,
            "context_tokens": models[alias].context_tokens,
            "max_output_tokens": models[alias].max_output_tokens,
        },
    }
