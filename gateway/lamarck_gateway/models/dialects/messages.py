"""Anthropic's Messages."""

from collections.abc import Hashable, Sequence
from typing import Literal

import orjson

from lamarck_gateway.models.dialects import allow, base
from lamarck_gateway.models.dialects.allow import by, dropped, fields, list_of, text, text_or
from lamarck_gateway.models.dialects.base import Channel, Delta, Tally, count
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.refusal import Json, Refusal
from lamarck_gateway.models.settings import ModelSettings

MIN_THINKING_TOKENS = 1024
BETAS = (
    "dev-full-thinking-2025-05-14",
    "extended-cache-ttl-2025-04-11",
    "fine-grained-tool-streaming-2025-05-14",
    "interleaved-thinking-2025-05-14",
    "model-context-window-exceeded-2025-08-26",
    "output-128k-2025-02-19",
    "prompt-caching-2024-07-31",
    "structured-outputs-2025-11-13",
    "thinking-display-titles-2026-12-01",
    "thinking-display-updates-2026-08-18",
    "thinking-token-count-2026-05-13",
    "token-counting-2024-11-01",
    "token-efficient-tools-2025-02-19",
)
"""Betas that change neither a price nor what the provider adds to a prompt or drops from it."""
THINKING_BLOCKS = {
    "thinking": fields("thinking", type=text, thinking=text, signature=text, index=dropped),
    "redacted_thinking": fields("data", type=text, data=text, index=dropped),
}

_CACHE = fields(type=allow.one_of("ephemeral"), ttl=allow.one_of("5m", "1h"))
_BLOCK = {"type": text, "cache_control": _CACHE}
_TEXT = fields("text", text=text, citations=dropped, parsed_output=dropped, **_BLOCK)
_INLINE = by("type", {"base64": fields("data", type=text, media_type=text, data=text)})
_SHOWN = {"text": _TEXT, "image": fields("source", source=_INLINE, **_BLOCK)}
_BLOCKS = {
    "tool_use": fields(id=text, name=text, input=allow.any_object, caller=dropped, **_BLOCK),
    "tool_result": fields(
        tool_use_id=text,
        content=text_or(list_of(by("type", _SHOWN))),
        is_error=allow.boolean,
        **_BLOCK,
    ),
    **_SHOWN,
    **THINKING_BLOCKS,
}
_WORDS = text_or(list_of(by("type", {"text": _TEXT})))
_TURN = fields("content", role=text, content=text_or(list_of(by("type", _BLOCKS))))
_SYSTEM_TURN = fields("content", role=text, content=_WORDS)
_CLIENT_TOOL = fields("name", name=text, max_characters=allow.whole(1), **_BLOCK)
_TOOLS = {
    "custom": fields(
        "name",
        name=text,
        description=text,
        input_schema=allow.any_object,
        input_examples=list_of(allow.any_object),
        strict=allow.boolean,
        eager_input_streaming=allow.boolean,
        **_BLOCK,
    ),
    **dict.fromkeys(("bash_20250124", "text_editor_20250728"), _CLIENT_TOOL),
}
_REQUEST = fields(
    "model",
    "messages",
    model=text,
    messages=list_of(by("role", {"user": _TURN, "assistant": _TURN, "system": _SYSTEM_TURN})),
    system=_WORDS,
    max_tokens=allow.whole(1),
    stream=allow.boolean,
    stop_sequences=list_of(text, 64),
    temperature=allow.number,
    top_p=allow.number,
    top_k=allow.whole(0),
    tools=list_of(by("type", _TOOLS, default="custom")),
    tool_choice=fields(type=text, name=text, disable_parallel_tool_use=allow.boolean),
    thinking=fields("type", type=text, budget_tokens=allow.whole(1), display=text),
    output_config=fields(effort=text, format=allow.any_object),
    cache_control=_CACHE,
    metadata=dropped,
    service_tier=allow.one_of("auto", "standard_only", forward=False),
    speed=allow.one_of("standard", forward=False),
    **dict.fromkeys(
        ("thread", "fallbacks", "container", "compaction", "context_management", "resumption"),
        allow.server_state,
    ),
)
_DELTAS: dict[str, tuple[str, Literal["text", "reasoning", "arguments"]]] = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "reasoning"),
    "input_json_delta": ("partial_json", "arguments"),
}


def check_betas(headers: Sequence[str], extra: Sequence[str]) -> str:
    betas = sorted({beta.strip() for header in headers for beta in header.split(",")} - {""})
    for beta in betas:
        if beta not in BETAS and beta not in extra:
            message = f"The anthropic-beta value {beta!r:.80} is not one that the gateway allows."
            raise Refusal(400, "beta_not_allowed", message, param="anthropic-beta")
    return ",".join(betas)


class Messages(base.Dialect):
    name = "messages"
    api = "anthropic"
    path = "/v1/messages"
    count_path = "/v1/messages/count_tokens"
    prompt_fields = ("tools", "tool_choice", "thinking", "output_config")

    def check(self, body: Json) -> Json:
        return allow.checked(_REQUEST, body)

    def lead(self, body: Json, lead: str | None) -> Json:
        opening, rest = base.split_system(body["messages"], "text")
        own = body.get("system", [])
        parts = [lead, *([own] if isinstance(own, str) else own), *opening]
        system = [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts if p]
        return body | {"messages": rest} | ({"system": system} if system else {})

    def conversation(self, body: Json) -> list[Json]:
        return [{"role": "system", "content": body.get("system", "")}, *body["messages"]]

    def output_asked(self, body: Json) -> int | None:
        return body.get("max_tokens")

    def address(self, body: Json, model: ModelSettings, output_tokens: int) -> Json:
        sent = body | {"model": model.name, "max_tokens": output_tokens}
        lowered = output_tokens < body.get("max_tokens", 0)
        if lowered and body.get("thinking", {}).get("budget_tokens", 0) >= output_tokens:
            # The provider rejects a thinking budget that does not fit under the cap.
            budget = max(MIN_THINKING_TOKENS, output_tokens // 2)
            sent["thinking"] = body["thinking"] | {"budget_tokens": budget}
            if budget >= output_tokens:
                del sent["thinking"]
        if model.official:
            sent["service_tier"] = "standard_only"
        return sent

    def read_whole(self, reply: Json, tally: Tally) -> None:
        for index, block in enumerate(reply["content"]):
            tally.add(Channel(index, "text"), block.get("text"))
            tally.add(Channel(index, "reasoning"), block.get("thinking"))
            if block.get("type") == "tool_use":
                tally.tool_names[Channel(index, "arguments")] = block["name"]
                tally.add(Channel(index, "arguments"), orjson.dumps(block["input"]).decode())
        tally.finish = reply.get("stop_reason")

    def tokens(self, usage: Json) -> Tokens:
        """Here `input_tokens` leaves the cache out, and only `iterations` shows every step."""
        steps = [_step_tokens(step) for step in usage.get("iterations") or ()]
        stated = _step_tokens(usage)
        summed = Tokens(*map(sum, zip(*steps, strict=True))) if steps else stated
        return summed if summed.input + summed.output > stated.input + stated.output else stated

    def read_event(self, event: Json, tally: Tally) -> tuple[Sequence[Delta], Sequence[Hashable]]:
        match event.get("type"):
            case "content_block_delta" if known := _DELTAS.get(event["delta"].get("type")):
                return [Delta(Channel(event["index"], known[1]), event["delta"], known[0])], ()
            case "content_block_start" if name := event["content_block"].get("name"):
                tally.tool_names[Channel(event["index"], "arguments")] = name
            case "content_block_stop":
                return (), [event["index"]]
            case "message_start":
                tally.usage = dict(event["message"].get("usage") or {})
            case "message_delta":
                # Counts in a stream are cumulative: each replaces the last.
                usage = event.get("usage") or {}
                tally.usage |= {name: n for name, n in usage.items() if n is not None}
                tally.finish = event["delta"].get("stop_reason")
                tally.usage_is_final = "output_tokens" in usage and tally.finish is not None
            case "message_stop":
                tally.ended = True
        return (), ()


def _step_tokens(usage: Json) -> Tokens:
    read = count(usage, "cache_read_input_tokens", 0)
    written = count(usage, "cache_creation_input_tokens", 0)
    long_written = min(written, count(usage.get("cache_creation"), "ephemeral_1h_input_tokens", 0))
    total_input = count(usage, "input_tokens") + read + written
    return Tokens(total_input, count(usage, "output_tokens"), read, written, long_written)
