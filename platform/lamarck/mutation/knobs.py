"""The knobs that a harness lets mutation turn, and the values that each may take."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeGuard

from pydantic import JsonValue

from lamarck.genomes import layout
from lamarck.genomes.documents import MANIFEST, BadDocument, Manifest, manifest_of
from lamarck.mutation.yaml_edits import with_value
from lamarck_boot.tree import Tree

MAX_KNOBS = 64
MAX_CHOICES = 64
_LARGEST_NUMBER = 10**15

type Values = Mapping[str, JsonValue]


@dataclass(frozen=True)
class Choice:
    value: JsonValue
    choices: tuple[JsonValue, ...]

    def allows(self, value: JsonValue) -> bool:
        return spelt(value) in map(spelt, self.choices)


@dataclass(frozen=True)
class Range:
    value: JsonValue
    low: float
    high: float
    whole: bool

    def allows(self, value: JsonValue) -> bool:
        fits = is_number(value) and self.low <= value <= self.high
        return fits and (isinstance(value, int) or not self.whole)


type Knob = Choice | Range


def declared(genome: Tree) -> dict[str, Knob]:
    """A knob with no choices and no sound range is fixed, and is left out."""
    try:
        manifest = manifest_of(layout.inside(genome, layout.HARNESS))
    except BadDocument:
        manifest = Manifest()
    knobs = [(name, knob) for name, given in manifest.knobs.items() if (knob := _knob(given))]
    return dict(knobs[:MAX_KNOBS])


def values_of(genome: Tree) -> dict[str, JsonValue]:
    return {name: knob.value for name, knob in declared(genome).items()}


def turned(genome: Tree, name: str, value: JsonValue) -> Tree:
    return with_value(genome, layout.HARNESS + MANIFEST, ("knobs", name, "value"), value)


def spelt(value: JsonValue) -> str:
    """For comparing: Python takes true and 1 to be equal, and cannot hash a list."""
    return json.dumps(value, sort_keys=True)


def is_number(value: object) -> TypeGuard[float]:
    numeric = isinstance(value, int | float) and not isinstance(value, bool)
    return numeric and abs(value) <= _LARGEST_NUMBER  # type: ignore[arg-type]


def _knob(given: JsonValue) -> Knob | None:
    if not isinstance(given, dict) or "value" not in given:
        return None
    value, low, high = given["value"], given.get("min"), given.get("max")
    if isinstance(choices := given.get("choices"), list):
        return Choice(value, tuple(choices[:MAX_CHOICES]))
    if is_number(low) and is_number(high) and low < high:
        return Range(value, low, high, not any(isinstance(n, float) for n in (value, low, high)))
    return None
