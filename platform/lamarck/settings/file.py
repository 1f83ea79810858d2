"""Reads lamarck.yaml, and rewrites one key of it while keeping the owner's comments."""

import difflib
import io
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from lamarck.settings.comments import with_comments_of
from lamarck.settings.model import Settings
from lamarck_ledger.errors import LamarckError

MAX_BYTES = 1024 * 1024
_MAX_DEPTH = 20
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "undefined alias": 'Put quotes round a value that starts with a star: "*.example.org".',
}


class BadSettings(LamarckError):
    pass


def parse(text: str) -> Settings:
    document = _load(text, YAML(typ="safe", pure=True))
    if not isinstance(document, dict):
        raise BadSettings("lamarck.yaml must hold at least `budget:` and `models:`.")
    # A section whose keys are all commented out reads as null.
    sections = {key: value for key, value in document.items() if value is not None}
    try:
        return Settings.model_validate(sections)
    except ValidationError as error:
        raise BadSettings("lamarck.yaml: " + "; ".join(_problems(error))) from None


def with_value(text: str, key: str, value: str) -> str:
    """The same file with one dotted key set to a YAML value. `null` removes the key."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    document = _load(text, yaml) or {}
    section, last = document, key
    while "." in last and last not in section:
        # A model's alias may itself hold a dot.
        whole = (name for name in section if last.startswith(f"{name}."))
        part = max(map(str, whole), key=len, default=last.partition(".")[0])
        if section.get(part) is None:
            section[part] = {}
        section, last = section[part], last[len(part) + 1 :]
        if not isinstance(section, MutableMapping):
            raise BadSettings(f"{part} holds a value, not keys, so {key} cannot be set.")
    new = _load(value, yaml, f"The value for {key}")
    if new is None:
        _remove(section, last, key, value)
    else:
        if new and isinstance(new, CommentedSeq) and _is_block_list(section.get(last)):
            new.fa.set_block_style()
        section[last] = new
    written = io.StringIO()
    yaml.dump(document, written)
    commented = with_comments_of(text, written.getvalue())
    # Inside a text of several lines, what looks like a comment is none.
    return commented if _load(commented, yaml) == document else written.getvalue()


def _remove(section: MutableMapping[str, Any], name: str, key: str, value: str) -> None:
    # An unset shell variable must not lift a cap, nor a misspelt key seem to have done so.
    if value.strip().lower() not in ("null", "~"):
        raise BadSettings(f"The value for {key} is empty. To remove the key, give null.")
    if name not in section and name not in _keys_under(key.split(".")[:-1]):
        raise BadSettings(f"{_unknown(key.split('.'))}. Nothing was changed.")
    section.pop(name, None)


def _is_block_list(value: object) -> bool:
    return isinstance(value, CommentedSeq) and not value.fa.flow_style()


def _load(text: str, yaml: YAML, what: str = "lamarck.yaml") -> Any:
    if len(text) > MAX_BYTES:
        raise BadSettings(f"{what} is larger than {MAX_BYTES:,} bytes.")
    yaml.max_depth = _MAX_DEPTH
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a pasted key.
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = str(error.problem).split(" with value ")[0]
        hints = "".join(f" {hint}" for sign, hint in _HINTS.items() if sign in cause)
        if "\xa0" in text:
            hints += " It holds a no-break space, as pasted text may; type a plain one there."
        raise BadSettings(f"{what} is not valid YAML{line}: {cause}.{hints}") from None
    except (YAMLError, ValueError) as error:
        raise BadSettings(f"{what} is not valid YAML: {error}") from None


def _problems(error: ValidationError) -> Iterator[str]:
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            yield _unknown(problem["loc"])
        elif problem["type"] == "missing":
            yield f"{key} is missing"
        elif problem["type"] in ("tuple_type", "list_type"):
            yield f"{key} must be a list, such as [one, another]"
        elif problem["type"] == "model_type":
            yield f"{key} must hold keys: {', '.join(_keys_under(problem['loc']))}"
        else:
            yield f"{key}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def _unknown(path: Sequence[str | int]) -> str:
    known = _keys_under(path[:-1])
    close = difflib.get_close_matches(str(path[-1]).lower(), known, n=1)
    hint = f"did you mean {close[0]}?" if close else f"known here: {', '.join(known)}"
    return f"{'.'.join(map(str, path))} is not a setting ({hint})"


def _keys_under(path: Sequence[str | int]) -> list[str]:
    section: type[BaseModel] = Settings
    for part in path:
        # A part that is no field is an alias or an index, and stays within the same section.
        if field := section.model_fields.get(str(part)):
            section = next(_sections_in(field.annotation), section)
    return list(section.model_fields)


def _sections_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
