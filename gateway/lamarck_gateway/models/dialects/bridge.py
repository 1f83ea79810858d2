"""Chat Completions spoken to an Anthropic model, so that one harness serves every alias."""

import time
from collections.abc import Iterator
from contextlib import suppress

import orjson

from lamarck_gateway.models import constitution
from lamarck_gateway.models.dialects.messages import THINKING_BLOCKS, Messages
from lamarck_gateway.models.refusal import Json, Refusal

_NO_EQUIVALENT = ("logit_bias", "logprobs", "frequency_penalty", "presence_penalty", "min_p")
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_EFFORTS = {"none": "low", "minimal": "low"}
_FINISHES = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}
_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def to_messages(chat: Json) -> Json:
    """A checked Chat Completions request as a Messages request. `seed` has no effect there."""
    for name in _NO_EQUIVALENT:
        if chat.get(name):
            raise _untranslatable(name)
    if chat.get("n", 1) > 1:
        raise _untranslatable("n")
    body: Json = {
        name: chat[name] for name in ("model", "stream", "top_p", "top_k") if name in chat
    }
    body["messages"] = list(_turns(chat["messages"]))
    if cap := chat.get("max_completion_tokens") or chat.get("max_tokens"):
        body["max_tokens"] = cap
    if "temperature" in chat:
        body["temperature"] = min(chat["temperature"], 1)
    if stop := chat.get("stop"):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "tools" in chat:
        body |= {"tools": [_tool(t) for t in chat["tools"]], "tool_choice": _tool_choice(chat)}
    if config := _output_config(chat):
        body["output_config"] = config
    return body


def with_breakpoints(body: Json) -> Json:
    """Cache the system text, the whole prompt, and the prompt as it was one turn ago."""
    turns = list(body["messages"])
    for index in [i for i, turn in enumerate(turns) if turn["role"] == "user"][-2:]:
        turns[index] = turns[index] | {"content": _marked(turns[index]["content"])}
    system = {"system": _marked(body["system"])} if "system" in body else {}
    return body | system | {"messages": turns}


def to_chat(reply: Json) -> Json:
    blocks = reply["content"]
    calls = [_call(b, orjson.dumps(b["input"]).decode()) for b in blocks if b["type"] == "tool_use"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    message: Json = {"role": "assistant", "content": text or (None if calls else "")}
    if calls:
        message["tool_calls"] = calls
    if thoughts := [block for block in blocks if block["type"] in THINKING_BLOCKS]:
        reasoning = "".join(block.get("thinking", "") for block in thoughts)
        message["reasoning_content"] = constitution.quote_echoes(reasoning)
        message["thinking_blocks"] = thoughts
    choice = {"index": 0, "message": message, "finish_reason": _finish(reply)}
    head = _head(reply, "chat.completion")
    return head | {"choices": [choice], "usage": _usage(reply.get("usage") or {})}


class ChatStream:
    """Turns the events of one Messages stream into Chat Completions chunks."""

    def __init__(self) -> None:
        self._head: Json = {}
        self._usage: Json = {}
        self._block: Json = {}
        self._pieces: list[str] = []
        self._reasoned = ""
        self._calls = 0
        self._thoughts = 0

    def translate(self, event: Json) -> Iterator[Json]:
        match event.get("type"):
            case "message_start":
                self._head = _head(event["message"], "chat.completion.chunk")
                self._usage = dict(event["message"].get("usage") or {})
                yield self._chunk({"role": "assistant", "content": ""})
            case "content_block_start":
                self._block, self._pieces = dict(event["content_block"]), []
                if self._block["type"] == "tool_use":
                    call = {"index": self._calls} | _call(self._block, "")
                    yield self._chunk({"tool_calls": [call]})
            case "content_block_delta":
                yield from self._continue_block(event["delta"])
            case "content_block_stop":
                yield from self._end_block()
            case "message_delta":
                self._usage |= {
                    k: n for k, n in (event.get("usage") or {}).items() if n is not None
                }
                yield self._chunk({}, _finish(event["delta"]))
            case "message_stop":
                yield self._head | {"choices": [], "usage": _usage(self._usage)}
            case "error":
                yield event

    def _continue_block(self, delta: Json) -> Iterator[Json]:
        if "signature" in delta:
            self._block["signature"] = delta["signature"]
        elif piece := delta.get("text"):
            yield self._chunk({"content": piece})
        elif piece := delta.get("thinking"):
            self._pieces.append(piece)
            quoted = constitution.quote_echoes(piece, self._reasoned)
            self._reasoned = (self._reasoned + piece)[-len(constitution.NAME) :]
            yield self._chunk({"reasoning_content": quoted})
        elif piece := delta.get("partial_json"):
            self._pieces.append(piece)
            yield self._arguments(piece)

    def _end_block(self) -> Iterator[Json]:
        kind = self._block.get("type")
        if kind == "tool_use":
            if not self._pieces:
                yield self._arguments("{}")
            self._calls += 1
        elif kind in THINKING_BLOCKS:
            if kind == "thinking":
                self._block["thinking"] = "".join(self._pieces)
            yield self._chunk({"thinking_blocks": [{"index": self._thoughts} | self._block]})
            self._thoughts += 1

    def _arguments(self, piece: str) -> Json:
        call = {"index": self._calls, "function": {"arguments": piece}}
        return self._chunk({"tool_calls": [call]})

    def _chunk(self, delta: Json, finish: str | None = None) -> Json:
        return self._head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def _untranslatable(field: str) -> Refusal:
    message = f"`{field}` has no equivalent for an Anthropic model."
    return Refusal(400, "field_not_allowed", message, param=field)


def _turns(messages: list[Json]) -> Iterator[Json]:
    results: list[Json] = []
    for position, message in enumerate(messages, 1):
        role, blocks = message["role"], _blocks(message.get("content", ""))
        if role == "tool":
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
            results.append(result | {"content": blocks})
            continue
        if results:
            yield {"role": "user", "content": results}
            results = []
        if role == "assistant":
            if blocks and position == len(messages):
                # Anthropic rejects a prefill that ends in white space.
                blocks[-1]["text"] = blocks[-1]["text"].rstrip()
            uses = map(_tool_use, message.get("tool_calls", ()))
            blocks = [*message.get("thinking_blocks", ()), *blocks, *uses]
        if blocks:
            yield {"role": role, "content": blocks}
    if results:
        yield {"role": "user", "content": results}


def _blocks(content: str | list[Json]) -> list[Json]:
    blocks: list[Json] = []
    parts: list[Json] = [{"text": content}] if isinstance(content, str) else content
    for part in parts:
        if "image_url" in part:
            kind, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
            source = {"type": "base64", "media_type": kind, "data": data}
            blocks.append({"type": "image", "source": source})
        elif part["text"].strip():
            blocks.append({"type": "text", "text": part["text"]})
    return blocks


def _tool_use(call: Json) -> Json:
    if "function" not in call:
        raise _untranslatable("tool_calls.custom")
    written = call["function"]["arguments"] or "{}"
    arguments = None
    with suppress(orjson.JSONDecodeError):
        arguments = orjson.loads(written)
    # The checked text is sent as it is unless it is an object: a cut-off call must not end a talk.
    arguments = arguments if isinstance(arguments, dict) else {"arguments": written}
    use = {"type": "tool_use", "id": call["id"], "name": call["function"]["name"]}
    return use | {"input": arguments}


def _tool(tool: Json) -> Json:
    if "function" not in tool:
        raise _untranslatable("tools.custom")
    function = tool["function"]
    kept = {name: function[name] for name in ("name", "description", "strict") if name in function}
    return kept | {"input_schema": {"type": "object"} | function.get("parameters", {})}


def _tool_choice(chat: Json) -> Json:
    choice = chat.get("tool_choice", "auto")
    if isinstance(choice, dict) and "function" in choice:
        chosen: Json = {"type": "tool", "name": choice["function"]["name"]}
    elif isinstance(choice, str) and choice in _TOOL_CHOICES:
        chosen = {"type": _TOOL_CHOICES[choice]}
    else:
        raise _untranslatable("tool_choice")
    if chat.get("parallel_tool_calls") is False and choice != "none":
        chosen["disable_parallel_tool_use"] = True
    return chosen


def _output_config(chat: Json) -> Json:
    config: Json = {}
    if effort := chat.get("reasoning_effort"):
        config["effort"] = _EFFORTS.get(effort, effort)
    wanted = chat.get("response_format", {"type": "text"})
    if schema := wanted.get("json_schema", {}).get("schema"):
        config["format"] = {"type": "json_schema", "schema": schema}
    elif wanted["type"] != "text":
        raise _untranslatable("response_format")
    return config


def _marked(blocks: list[Json]) -> list[Json]:
    return [*blocks[:-1], blocks[-1] | _BREAKPOINT]


def _head(message: Json, kind: str) -> Json:
    named = {"id": message.get("id"), "model": message.get("model")}
    return named | {"object": kind, "created": int(time.time())}


def _call(block: Json, arguments: str) -> Json:
    function = {"name": block["name"], "arguments": arguments}
    return {"id": block["id"], "type": "function", "function": function}


def _finish(ending: Json) -> str:
    return _FINISHES.get(ending.get("stop_reason", ""), "stop")


def _usage(usage: Json) -> Json | None:
    try:
        tokens = Messages().tokens(usage)
    except ValueError:
        return None
    cache = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    return {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": cache,
    }
