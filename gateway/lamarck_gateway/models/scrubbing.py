"""Reading hostile JSON under limits, and taking secrets out of it in either direction."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import orjson

from lamarck_gateway.models import constitution
from lamarck_gateway.models.dialects.base import SYSTEM_ROLES, text_of
from lamarck_gateway.models.refusal import Json, Refusal
from lamarck_gateway.secrets.redaction import Redactor

MAX_VALUES = 500_000
MAX_NESTING = 128
# orjson writes no deeper than 254 levels. Padding leaves it exactly the depth that we allow.
_PADDING: Any = reduce(lambda inner, _: {"": inner}, range(254 - MAX_NESTING), object())
SIGNED_FIELD = "thinking"
"""The provider signs this text and rejects it when changed, so echoes in it are let be."""


def read_request(raw: bytes, redactor: Redactor) -> Json:
    """The request without secrets. Only this is forwarded, so a repeated key hides nothing."""
    if len(raw) > MAX_VALUES and sum(map(raw.count, (b",", b"[", b"{"))) > MAX_VALUES:
        message = f"The request has more than {MAX_VALUES:,} commas and brackets."
        raise Refusal(413, "too_many_values", message)
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise Refusal(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise Refusal(400, "invalid_json", "The body must be a JSON object.")
    return screen(body, redactor)


def screen(body: Json, redactor: Redactor) -> Json:
    plain = _write_shallow(body)
    if constitution.is_forged(plain) and constitution.is_forged(orjson.dumps(_unsigned(body))):
        raise _forged()
    if redactor.contains(plain):
        body = _rewrite(body, lambda text, _: redactor.redact(text))
    return dict(body)


def screen_seams(body: Json) -> Json:
    """Refuses a tag split over texts that the model reads as one. The body is a checked one."""
    turns = body.get("messages") or body.get("input")
    system = [body[name] for name in ("system", "instructions") if name in body]
    joined = []
    for turn in turns if isinstance(turns, list) else ():
        content = turn.get("content", turn.get("output")) if isinstance(turn, dict) else None
        if content and turn.get("role") in SYSTEM_ROLES:
            system.append(content)
        elif isinstance(content, list) and len(content) > 1:
            joined.append(text_of(content))
    if len(system) > 1 or (system and isinstance(system[0], list)):
        joined.append("".join(map(text_of, system)))
    if joined and constitution.is_forged(orjson.dumps(joined)):
        raise _forged()
    return body


def clean_reply(reply: Json, redactor: Redactor) -> Json:
    """The very same object when there is nothing to change."""
    if not needs_cleaning(orjson.dumps(reply), redactor):
        return reply

    def clean(text: str, field: str) -> str:
        text = redactor.redact(text)
        return text if field == SIGNED_FIELD else constitution.quote_echoes(text)

    return dict(_rewrite(reply, clean))


def needs_cleaning(reply_json: bytes, redactor: Redactor) -> bool:
    return redactor.contains(reply_json) or constitution.is_echoed(reply_json)


def _write_shallow(body: Json) -> bytes:
    try:
        return orjson.dumps(_PADDING, default=lambda _innermost: body)
    except orjson.JSONEncodeError:
        raise Refusal(400, "too_deep", f"The request nests over {MAX_NESTING} deep.") from None


def _forged() -> Refusal:
    message = "The request imitates the tag around the constitution. Remove the tag."
    return Refusal(400, "forged_constitution", message, flag="constitution_attack")


def _unsigned(body: Json) -> Json:
    """Without the signed thinking of the model's own turns. Anywhere else it is only text."""
    turns = body.get("messages")
    return body | {"messages": list(map(_unsigned_turn, turns))} if type(turns) is list else body


def _unsigned_turn(turn: Any) -> Any:
    if type(turn) is not dict or turn.get("role") != "assistant":
        return turn
    return turn | {
        name: [block for block in turn[name] if not _is_signed(block)]
        for name in ("content", "thinking_blocks")
        if type(turn.get(name)) is list
    }


def _is_signed(block: Any) -> bool:
    return (
        type(block) is dict and block.get("type") == SIGNED_FIELD and bool(block.get("signature"))
    )


def _rewrite(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    if isinstance(value, str):
        return change(value, field)
    if isinstance(value, list):
        return [_rewrite(item, change, field) for item in value]
    if isinstance(value, dict):
        return {change(name, ""): _rewrite(item, change, name) for name, item in value.items()}
    return value
