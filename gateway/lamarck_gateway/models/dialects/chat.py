"""OpenAI's Chat Completions."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

from lamarck_gateway.models.dialects import allow, base, messages
from lamarck_gateway.models.dialects.allow import by, dropped, fields, list_of, text, text_or
from lamarck_gateway.models.dialects.base import Channel, Delta, Tally
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.refusal import Json
from lamarck_gateway.models.settings import ModelSettings

MAX_CHOICES = 16

BREAKPOINT = fields(mode=text, ttl=allow.one_of("30m"))
SHARED_FIELDS: dict[str, allow.Check] = {
    "model": text,
    "stream": allow.boolean,
    "temperature": allow.number,
    "top_p": allow.number,
    "top_logprobs": allow.whole(0, 20),
    "parallel_tool_calls": allow.boolean,
    "prompt_cache_key": text,
    "prompt_cache_options": BREAKPOINT,
    "prompt_cache_retention": text,
    "service_tier": allow.one_of("auto", "default", forward=False),
    **dict.fromkeys(("store", "metadata", "user", "safety_identifier"), dropped),
}
"""Fields that Chat Completions and Responses have in common."""

_CACHE = {"cache_control": dropped, "prompt_cache_breakpoint": BREAKPOINT}
_TEXT = fields("text", type=text, text=text, **_CACHE)
_IMAGE_URL = fields("url", url=allow.inline_image, detail=text)
_IMAGE = fields("image_url", type=text, image_url=_IMAGE_URL, **_CACHE)
_WORDS = text_or(list_of(by("type", {"text": _TEXT})))
_CONTENT = text_or(list_of(by("type", {"text": _TEXT, "image_url": _IMAGE})))
_CALLED = fields("name", "arguments", name=text, arguments=text, parsed_arguments=dropped)
_CALL = {"id": text, "type": text, "index": dropped, "extra_content": allow.any_object}
_TOOL_CALL = by(
    "type",
    {
        "function": fields("id", "function", function=_CALLED, **_CALL),
        "custom": fields("id", "custom", custom=fields(name=text, input=text), **_CALL),
    },
    default="function",
)
_TOOL_CALLS = list_of(_TOOL_CALL)
_SPEAKER = {"role": text, "name": text, "cache_control": dropped}
_SYSTEM = fields("content", content=_WORDS, **_SPEAKER)
_ASSISTANT = fields(
    content=_WORDS,
    refusal=text,
    tool_calls=lambda calls: _TOOL_CALLS(calls) or None,
    reasoning_content=text,
    reasoning=text,
    reasoning_details=list_of(allow.any_object),
    thinking_blocks=list_of(by("type", messages.THINKING_BLOCKS)),
    **dict.fromkeys(("annotations", "parsed", "provider_specific_fields"), dropped),
    **_SPEAKER,
)
_MESSAGE = by(
    "role",
    {
        "system": _SYSTEM,
        "developer": _SYSTEM,
        "user": fields("content", content=_CONTENT, **_SPEAKER),
        "assistant": _ASSISTANT,
        "tool": fields("content", "tool_call_id", content=_CONTENT, tool_call_id=text, **_SPEAKER),
    },
)
_FUNCTION = fields(
    "name", name=text, description=text, parameters=allow.any_object, strict=allow.boolean
)
_CUSTOM = fields("name", name=text, description=text, format=allow.any_object)
_TOOLS = {
    "function": fields("function", type=text, function=_FUNCTION, cache_control=dropped),
    "custom": fields("custom", type=text, custom=_CUSTOM),
}
_REQUEST = fields(
    "model",
    "messages",
    messages=list_of(_MESSAGE),
    tools=lambda tools: list_of(by("type", _TOOLS))(tools) or None,
    tool_choice=text_or(by("type", _TOOLS)),
    max_tokens=allow.whole(1),
    max_completion_tokens=allow.whole(1),
    n=allow.whole(1, MAX_CHOICES),
    stop=text_or(list_of(text, 64)),
    seed=allow.whole(-(2**63)),
    frequency_penalty=allow.number,
    presence_penalty=allow.number,
    top_k=allow.whole(-1),
    min_p=allow.number,
    logit_bias=allow.any_object,
    logprobs=allow.boolean,
    response_format=fields("type", type=text, json_schema=allow.any_object),
    reasoning_effort=text,
    verbosity=text,
    modalities=list_of(allow.one_of("text")),
    stream_options=fields(include_usage=allow.boolean, include_obfuscation=dropped),
    **SHARED_FIELDS,
)
_SPOKEN: tuple[tuple[str, Literal["text", "reasoning"]], ...] = (
    ("content", "text"),
    ("refusal", "text"),
    ("reasoning_content", "reasoning"),
    ("reasoning", "reasoning"),
)
_CALL_TEXTS = (("function", "arguments"), ("custom", "input"))
_REWRITTEN = ("max_tokens", "max_completion_tokens", "stream_options")


class Chat(base.Dialect):
    name = "chat"
    path = "/chat/completions"
    prompt_fields = (
        *("tools", "tool_choice", "parallel_tool_calls"),
        *("response_format", "reasoning_effort", "verbosity"),
    )

    def check(self, body: Json) -> Json:
        return allow.checked(_REQUEST, body)

    def lead(self, body: Json, lead: str | None) -> Json:
        opening, rest = base.split_system(body["messages"], "text")
        system = "\n\n".join(filter(None, (lead, *opening)))
        first = [{"role": "system", "content": system}] if system else []
        return body | {"messages": first + [_for_any_server(message) for message in rest]}

    def conversation(self, body: Json) -> list[Json]:
        return list(body["messages"])

    def output_asked(self, body: Json) -> int | None:
        return body.get("max_completion_tokens") or body.get("max_tokens")

    def address(self, body: Json, model: ModelSettings, output_tokens: int) -> Json:
        sent = {name: value for name, value in body.items() if name not in _REWRITTEN}
        modern = model.official or model.host.endswith(".azure.com")
        cap_field = model.cap_field or ("max_completion_tokens" if modern else "max_tokens")
        sent |= {"model": model.name, cap_field: output_tokens}
        if sent.get("n") == 1:
            del sent["n"]
        if sent.get("stream"):
            sent["stream_options"] = {"include_usage": True}
        if model.official:
            sent["service_tier"] = "default"
        return sent

    def read_whole(self, reply: Json, tally: Tally) -> None:
        for choice in reply["choices"]:
            for delta in _pieces(choice.get("index", 0), choice["message"], tally):
                tally.add(delta.channel, delta.holder[delta.field])
            tally.finish = choice.get("finish_reason")

    def tokens(self, usage: Json) -> Tokens:
        return base.openai_tokens(usage, "prompt_tokens", "completion_tokens")

    def read_event(self, event: Json, tally: Tally) -> tuple[Sequence[Delta], Sequence[Hashable]]:
        deltas: list[Delta] = []
        ended = []
        for choice in event.get("choices") or ():
            index = choice.get("index", 0)
            deltas += _pieces(index, choice.get("delta") or {}, tally)
            if finish := choice.get("finish_reason"):
                tally.finish = finish
                ended.append(index)
        if usage := event.get("usage"):
            # Some servers send a running count with every chunk.
            tally.usage, tally.usage_is_final = usage, tally.finish is not None
        elif deltas:
            tally.usage_is_final = False
        return deltas, ended

    def tail_event(self, last: Json, delta: Delta, text: str) -> Json:
        more: Json = {delta.field: text}
        if delta.channel.kind == "arguments":
            kind = "function" if delta.field == "arguments" else "custom"
            more = {"tool_calls": [{"index": delta.channel.slot, kind: more}]}
        choice = {"index": delta.channel.group, "delta": more, "finish_reason": None}
        return last | {"choices": [choice]}


def _for_any_server(message: Json) -> Json:
    if message["role"] != "assistant":
        return message
    kept = {"content": None if "tool_calls" in message else ""} | message
    kept.pop("thinking_blocks", None)
    return kept


def _pieces(choice: Any, message: Json, tally: Tally) -> list[Delta]:
    pieces = [
        Delta(Channel(choice, kind, name), message, name)
        for name, kind in _SPOKEN
        if name in message and type(message[name]) is str
    ]
    for position, call in enumerate(message.get("tool_calls") or ()):
        channel = Channel(choice, "arguments", call.get("index", position))
        for kind, field in _CALL_TEXTS:
            if called := call.get(kind):
                if called.get("name"):
                    tally.tool_names[channel] = called["name"]
                if type(called.get(field)) is str:
                    pieces.append(Delta(channel, called, field))
    return pieces
