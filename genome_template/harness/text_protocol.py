"""Tool calls written as text, for models that have no native ones."""

import json
import re

from replies import Reply, new_call
from text import prompt
from toolbox import Tool, tools
from wake import Json

OPENING = "<tool_call>"


def as_text(messages: list[Json]) -> list[Json]:
    """The same conversation with only system, user and assistant text."""
    listing = "\n".join(signature(tool) for tool in tools().values())
    system = f"{prompt('text_protocol')}\n\n{listing}\n\n{messages[0]['content']}"
    plain = [{"role": "system", "content": system}]
    for message in messages[1:]:
        role, text = message["role"], message["content"] or ""
        if role == "tool":
            role, text = "user", f"<tool_result>\n{text}\n</tool_result>"
        for call in message.get("tool_calls", []):
            name, arguments = json.dumps(call["function"]["name"]), call["function"]["arguments"]
            text += f'\n{OPENING}{{"name": {name}, "arguments": {arguments}}}</tool_call>'
        if plain[-1]["role"] == role:  # many chat templates insist that roles alternate
            plain[-1]["content"] += f"\n{text}"
        else:
            plain.append({"role": role, "content": text})
    return plain


def signature(tool: Tool) -> str:
    parameters = [
        name
        + ("" if name in tool.required else "?")
        + (f": {'|'.join(map(str, schema['enum']))}" if "enum" in schema else "")
        + ("[]" if schema.get("type") == "array" else "")
        for name, schema in tool.parameters.items()
    ]
    return f"{tool.name}({', '.join(parameters)}) {tool.description}"


def with_calls(reply: Reply) -> Reply:
    """Move the calls written in a reply's text to where native ones would be."""
    said, opened, rest = reply.text.partition(OPENING)
    calls = list(reply.calls)
    while opened:
        rest = re.sub(r"\A\s*(```\w*\s*)?", "", rest)
        try:
            call, end = json.JSONDecoder(strict=False).raw_decode(rest)
            calls.append(new_call(str(call["name"]), json.dumps(call.get("arguments", {}))))
        except (ValueError, LookupError, TypeError):
            calls.append(new_call("unreadable", "not JSON"))
            break
        between, opened, rest = rest[end:].partition(OPENING)
        if "<tool_result>" in between:
            break  # the model made up a result, so what follows rests on nothing
    return reply._replace(text=said, calls=calls)
