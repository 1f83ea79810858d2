"""The demo's colony: its settings, its tasks and its founders."""

from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from lamarck.app.creation import create_colony
from lamarck.demo.local_model import LocalModel
from lamarck.folder import ColonyFolder
from lamarck.genomes import layout
from lamarck.genomes.template import reference_harness
from lamarck.jobs.generators import generate
from lamarck.jobs.settings import GeneratorSettings
from lamarck.mutation import knobs
from lamarck.mutation.yaml_edits import with_value
from lamarck.settings.file import parse
from lamarck_boot.tree import Tree

DATASETS = ("products", "chain_sum", "basic_arithmetic", "gcd", "lcm")

type Keys = Mapping[str, object]


def local_settings(model: LocalModel) -> Keys:
    return {
        "base_url": model.base_url,
        "name": model.name,
        "local": True,
        "tools": False,
        "context_tokens": model.context_tokens,
        "price": {"input": 0.15, "output": 0.6},
    }


def remote_settings(
    name: str, api: str, base_url: str | None, key_env: str | None, price: tuple[str, str] | None
) -> Keys:
    rates = price and {"input": price[0], "output": price[1]}
    keys = {"api": api, "base_url": base_url, "name": name, "key_env": key_env, "price": rates}
    return {key: value for key, value in keys.items() if value}


def settings_text(model: Keys, budget: str, seed: int, unseen: int) -> str:
    """Checked here, so that a bad option leaves no folder behind."""
    settings = {
        "budget": {"total": budget},
        "models": {"default": dict(model)},
        "sandbox": {"driver": "auto", "wall_clock_seconds": 120},
        "jobs": {"generators": [{"dataset": name, "seed": seed, "fresh": 1} for name in DATASETS]},
        "population": {"max_alive": 6},
        "scheduler": {"concurrency": 2},
        "search": {"generated_tasks": unseen},
    }
    text = StringIO()
    YAML().dump(settings, text)
    parse(text.getvalue())
    return text.getvalue()


def require_tasks() -> None:
    """Raises where the `demo` extra is missing."""
    generate(GeneratorSettings(dataset=DATASETS[0]), 0, 1)


def create(path: Path, settings: str) -> ColonyFolder:
    folder = create_colony(path)
    folder.settings.write_text(settings)
    return folder


def plain_founder(*, tools: bool) -> Tree:
    """The reference harness, set to answer directly."""
    reference = layout.with_folder({}, layout.HARNESS, reference_harness())
    genome = knobs.turned(reference, "approach", "direct")
    if tools:
        return genome
    # One episode of the tool loop would take the small model most of the demo.
    choices = ["direct", "program", "expression"]
    return with_value(genome, "harness/harness.yaml", ["knobs", "approach", "choices"], choices)
