"""Changes one value in a genome's YAML file, and keeps its comments."""

import io
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML

from lamarck.genomes import layout
from lamarck.genomes.documents import BadDocument, read_mapping
from lamarck.mutation.mutant import Inapplicable
from lamarck_boot.tree import Tree

_NO_FOLDING = 1 << 20


def with_value(genome: Tree, path: str, keys: Sequence[str], value: object) -> Tree:
    try:
        # This bounds the file's size, depth and aliases before the slower parser sees it.
        read_mapping(genome, path)
    except BadDocument as error:
        raise Inapplicable(f"{path} cannot be read") from error
    text = layout.content(genome, path).decode("utf-8-sig")
    try:
        return layout.with_file(genome, path, _edited(text, keys, value).encode())
    # The parser raises many kinds on hostile input, and each only means that the file is bad.
    except Exception as error:
        raise Inapplicable(f"{path} cannot be edited") from error


def _edited(text: str, keys: Sequence[str], value: object) -> str:
    # A harness has no YAML parser, so one that wrote JSON here may mean to read it back.
    with suppress(json.JSONDecodeError):
        return json.dumps(_set(json.loads(text), keys, value), indent=2) + "\n"
    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, _NO_FOLDING
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump(_set(yaml.load(text) or {}, keys, value), written)
    return written.getvalue()


def _set(document: Any, keys: Sequence[str], value: object) -> Any:
    inner = document
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = value
    return document
