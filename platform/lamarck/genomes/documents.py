"""Reads the YAML files in a genome, which an agent wrote and which are therefore hostile."""

import json
import shlex
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, Field, JsonValue, ValidationError, field_validator
from ruamel.yaml import YAML
from ruamel.yaml.tokens import AliasToken

from lamarck.genomes.layout import content
from lamarck_boot.tree import Tree
from lamarck_ledger.errors import LamarckError

MANIFEST = "harness.yaml"
MAX_BYTES = 32 * 1024
MAX_DEPTH = 16


class BadDocument(LamarckError):
    pass


class Manifest(BaseModel):
    """harness.yaml. A knob is a value, or `{value: ...}` with `choices` or `min` and `max`."""

    entrypoint: str = Field("python3 harness/main.py", pattern=r"^[^\x00]+$", max_length=4096)
    knobs: dict[str, JsonValue] = {}

    @field_validator("entrypoint", mode="before")
    @classmethod
    def _words_as_a_command(cls, given: object) -> object:
        return shlex.join(map(str, given)) if isinstance(given, list) else given

    def knob_values(self) -> dict[str, JsonValue]:
        return {
            name: knob["value"] if isinstance(knob, dict) and "value" in knob else knob
            for name, knob in self.knobs.items()
        }


def manifest_of(harness: Tree) -> Manifest:
    try:
        return Manifest.model_validate(read_mapping(harness, MANIFEST))
    except ValidationError as error:
        first = error.errors()[0]
        raise BadDocument(f"{MANIFEST}: {first['loc'][0]}: {first['msg']}") from None


def read_mapping(tree: Tree, path: str) -> dict[str, Any]:
    """The file as plain JSON data, less its empty keys. A missing file is an empty mapping."""
    data = content(tree, path)
    if len(data) > MAX_BYTES:
        raise BadDocument(f"{path} is larger than {MAX_BYTES:,} bytes.")
    try:
        document = json.loads(_as_json(data))
    # The parser raises many kinds on hostile input, and each only means that the file is bad.
    except Exception as error:
        raise BadDocument(f"{path} is not valid YAML: {str(error)[:500]!a}") from None
    if not isinstance(document, dict | None):
        raise BadDocument(f"{path} must be a mapping of keys to values.")
    return {key: value for key, value in (document or {}).items() if value is not None}


@lru_cache(maxsize=256)
def _as_json(data: bytes) -> bytes:
    text = data.decode("utf-8-sig")
    if "&" in text and any(isinstance(t, AliasToken) for t in _parser().scan(text)):
        raise ValueError("aliases are not allowed, as they can expand without bound")
    plain = json.dumps(_parser().load(text), default=str, allow_nan=False, ensure_ascii=False)
    return plain.encode()


def _parser() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    return yaml
