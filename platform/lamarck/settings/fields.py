"""Each setting with what the file says for it, so that forms need no list of their own."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo
from ruamel.yaml import YAML

from lamarck.settings.model import Settings
from lamarck_ledger.dollars import Dollars
from lamarck_ledger.errors import NotFound

type Shape = Literal["choice", "dollars", "text", "lines", "yaml", "value"]


@dataclass(frozen=True)
class Setting:
    key: str
    description: str
    shape: Shape
    choices: tuple[str, ...]
    written: str  # Empty while it is unset.
    default: str

    @property
    def group(self) -> str:
        return self.key.rpartition(".")[0]

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]

    def as_yaml(self, typed: str) -> str:
        """What a person typed for it. Text needs no quotes, and a list has one item a line."""
        if not typed.strip():
            return "null"
        if self.shape == "lines":
            items = filter(None, map(str.strip, typed.splitlines()))
            return "\n".join(f"- {item if item[0] == '{' else _quoted(item)}" for item in items)
        if self.shape == "text":
            return _quoted(typed.strip())
        return typed.strip().removeprefix("$") if self.shape == "dollars" else typed


def settings_in(text: str, section: str) -> list[Setting]:
    """`text` is a valid lamarck.yaml."""
    if section not in Settings.model_fields:
        raise NotFound(f"The settings have no section {section!r:.40}.")
    written = YAML(typ="safe", pure=True).load(text).get(section)
    return list(_under(section, Settings.model_fields[section], written))


def setting_in(text: str, key: str) -> Setting:
    for setting in settings_in(text, key.partition(".")[0]):
        if setting.key == key:
            return setting
    raise NotFound(f"{key!r:.80} is not a setting.")


def _under(key: str, field: FieldInfo, written: Any) -> Iterator[Setting]:
    kind = _without_none(field.annotation)
    sections: dict[str, tuple[Any, Any]] = {}
    if key == "models":
        sections = {f"{key}.{alias}": (get_args(kind)[1], its) for alias, its in written.items()}
    # An optional section is written whole, since it is not valid with one key alone.
    elif isinstance(kind, type) and issubclass(kind, BaseModel) and kind is field.annotation:
        sections = {key: (kind, written or {})}
    else:
        shape, choices = _shape(kind)
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        plain = (
            TypeAdapter(field.rebuild_annotation()).dump_python(default, mode="json")
            if default
            else default
        )
        shown = [_shown(value, shape) for value in (written, plain)]
        yield Setting(key, field.description or "", shape, choices, *shown)
    for prefix, (model, values) in sections.items():
        for name, inner in model.model_fields.items():
            yield from _under(f"{prefix}.{name}", inner, values.get(name))


def _without_none(kind: Any) -> Any:
    options = [option for option in get_args(kind) if option is not NoneType]
    return options[0] if get_origin(kind) in (Union, UnionType) and len(options) == 1 else kind


def _shape(kind: Any) -> tuple[Shape, tuple[str, ...]]:
    origin = get_origin(kind)
    if kind is bool:
        return "choice", ("true", "false")
    if origin is Literal:
        return "choice", tuple(map(str, get_args(kind)))
    if isinstance(kind, type) and issubclass(kind, Enum):
        return "choice", tuple(str(member.value) for member in kind)
    if origin in (tuple, list, frozenset):
        return "lines", ()
    if origin is dict or (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return "yaml", ()
    return ("dollars" if kind is Dollars else "text" if kind is str else "value"), ()


def _shown(value: Any, shape: Shape) -> str:
    if value is None or value in ((), [], {}):
        return ""
    if shape == "lines":
        return "\n".join(item if isinstance(item, str) else _flowing(item) for item in value)
    return value if isinstance(value, str) else _flowing(value)


def _flowing(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 2**20
    yaml.dump([value], text)
    return text.getvalue().strip()[1:-1]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
