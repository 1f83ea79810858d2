"""OpenAI's Responses, without its server-side state."""

from collections.abc import Hashable, Sequence
from typing import Literal

from lamarck_gateway.models.dialects import allow, base, chat
from lamarck_gateway.models.dialects.allow import by, dropped, fields, list_of, text, text_or
from lamarck_gateway.models.dialects.base import Channel, Delta, Tally
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.refusal import Json
from lamarck_gateway.models.settings import ModelSettings

_PART = {"type": text, "prompt_cache_breakpoint": chat.BREAKPOINT}
_TEXT = fields("text", text=text, annotations=dropped, logprobs=dropped, parsed=dropped, **_PART)
_PARTS = {
    "input_text": _TEXT,
    "output_text": _TEXT,
    "refusal": fields(type=text, refusal=text),
    "input_image": fields("image_url", image_url=allow.inline_image, detail=text, **_PART),
}
_CONTENT = text_or(list_of(by("type", _PARTS)))
_THOUGHTS = list_of(fields(type=text, text=text))
# An id would point at an item stored with the provider.
_ITEM = {"type": text, "id": dropped, "status": dropped}
_CALL = {"call_id": text, "name": text, "caller": dropped, **_ITEM}
_OUTPUT = fields("output", output=_CONTENT, **_CALL)
_ROLE = allow.one_of("user", "assistant", *base.SYSTEM_ROLES)
_ITEMS = {
    "message": fields("role", "content", role=_ROLE, content=_CONTENT, phase=text, **_ITEM),
    "function_call": fields(arguments=text, parsed_arguments=dropped, **_CALL),
    "function_call_output": _OUTPUT,
    "custom_tool_call": fields(input=text, **_CALL),
    "custom_tool_call_output": _OUTPUT,
    "reasoning": fields(
        summary=_THOUGHTS, content=_THOUGHTS, encrypted_content=text, **_ITEM | {"id": text}
    ),
}
_TOOL = {"type": text, "name": text, "description": text}
_TOOLS = {
    "function": fields("name", parameters=allow.any_object, strict=allow.boolean, **_TOOL),
    "custom": fields("name", format=allow.any_object, **_TOOL),
}


def _item(value: object) -> object:
    if allow.any_object(value).get("type") == "item_reference":
        allow.server_state(value)
    return _KNOWN_ITEM(value)


_KNOWN_ITEM = by("type", _ITEMS, default="message")
_REQUEST = fields(
    "model",
    "input",
    input=text_or(list_of(_item)),
    instructions=text,
    max_output_tokens=allow.whole(1),
    tools=list_of(by("type", _TOOLS)),
    tool_choice=text_or(by("type", _TOOLS)),
    text=fields(format=allow.any_object, verbosity=text),
    reasoning=fields(effort=text, summary=text, generate_summary=text),
    include=list_of(allow.one_of("reasoning.encrypted_content", "message.output_text.logprobs")),
    stream_options=dropped,
    **dict.fromkeys(("previous_response_id", "conversation", "prompt"), allow.server_state),
    **dict.fromkeys(("background", "truncation", "context_management"), allow.server_state),
    **chat.SHARED_FIELDS,
)
_DELTAS: dict[str, Literal["text", "reasoning", "arguments"]] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "arguments",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class Responses(base.Dialect):
    name = "responses"
    path = "/responses"
    count_path = "/responses/input_tokens"
    prompt_fields = ("tools", "tool_choice", "parallel_tool_calls", "text", "reasoning")

    def check(self, body: Json) -> Json:
        return allow.checked(_REQUEST, body)

    def lead(self, body: Json, lead: str | None) -> Json:
        items = body["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        opening, rest = base.split_system(list(filter(_stands_alone, items)), "input_text")
        instructions = "\n\n".join(filter(None, (lead, body.get("instructions"), *opening)))
        return body | {"input": rest} | ({"instructions": instructions} if instructions else {})

    def conversation(self, body: Json) -> list[Json]:
        return [{"role": "system", "content": body.get("instructions", "")}, *body["input"]]

    def output_asked(self, body: Json) -> int | None:
        return body.get("max_output_tokens")

    def address(self, body: Json, model: ModelSettings, output_tokens: int) -> Json:
        sent = body | {"model": model.name, "max_output_tokens": output_tokens, "store": False}
        return sent | {"service_tier": "default"} if model.official else sent

    def read_whole(self, reply: Json, tally: Tally) -> None:
        for index, item in enumerate(reply["output"]):
            channel = Channel(index, "reasoning" if item.get("type") == "reasoning" else "text")
            for part in (*(item.get("summary") or ()), *(item.get("content") or ())):
                tally.add(channel, part.get("text") or part.get("refusal"))
            if "call_id" in item:
                tally.tool_names[Channel(index, "arguments")] = item["name"]
                tally.add(Channel(index, "arguments"), item.get("arguments") or item.get("input"))
        tally.finish = reply.get("status")

    def tokens(self, usage: Json) -> Tokens:
        return base.openai_tokens(usage, "input_tokens", "output_tokens")

    def read_event(self, event: Json, tally: Tally) -> tuple[Sequence[Delta], Sequence[Hashable]]:
        kind, index = event.get("type", ""), event.get("output_index")
        if kind in _DELTAS:
            return [Delta(Channel(index, _DELTAS[kind]), event, "delta")], ()
        if kind.endswith(".done"):
            return (), [index]
        if kind == "response.output_item.added" and "call_id" in event["item"]:
            tally.tool_names[Channel(index, "arguments")] = event["item"].get("name", "")
        elif kind in _ENDINGS:
            tally.usage, tally.usage_is_final = event["response"].get("usage") or {}, True
            tally.finish, tally.ended = kind.removeprefix("response."), True
            if kind == "response.failed":
                tally.error = str(event["response"].get("error"))
        return (), ()


def _stands_alone(item: Json) -> bool:
    """Reasoning that carries nothing but its id would be looked up in the provider's store."""
    return (
        item.get("type") != "reasoning" or "encrypted_content" in item or bool(item.get("content"))
    )
