"""Reading a Chat Completions reply, whole or streamed."""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from wake import Json


class Reply(NamedTuple):
    text: str
    calls: list[Json]  # as on the wire: {id, type, function: {name, arguments}}
    cut_off: bool
    reasoning: str


def new_call(name: str = "", arguments: str = "") -> Json:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{os.urandom(6).hex()}", "type": "function", "function": function}


def read_whole(body: bytes) -> Reply:
    choice = json.loads(body)["choices"][0]
    message = choice["message"]
    calls = [call | {"index": n} for n, call in enumerate(message.get("tool_calls") or [])]
    return _join([message | {"tool_calls": calls}], choice.get("finish_reason"))


def read_stream(lines: Iterable[bytes]) -> Reply:
    deltas: list[Json] = []
    finish = None
    for line in lines:
        if not line.startswith(b"data:"):
            continue
        if line[5:].strip() == b"[DONE]":
            finish = finish or "stop"
            continue
        event = json.loads(line[5:])
        if event.get("error"):
            raise ConnectionError(f"the stream failed: {event['error']}")
        for choice in event.get("choices") or []:
            deltas.append(choice.get("delta") or {})
            finish = choice.get("finish_reason") or finish
    if finish is None:
        raise ConnectionError("the stream ended before the reply did")
    return _join(deltas, finish)


def _join(deltas: list[Json], finish: str | None) -> Reply:
    calls: dict[object, Json] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or []):
        call = calls.setdefault(piece.get("index", piece.get("id")), new_call())
        function = piece.get("function") or {}
        arguments = function.get("arguments") or ""
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += (
            arguments if isinstance(arguments, str) else json.dumps(arguments)
        )
        # Some providers sign a call, and want the signature back with the result.
        call.update({key: piece[key] for key in ("id", "extra_content") if piece.get(key)})
    text = "".join(delta.get("content") or "" for delta in deltas)
    reasoning = "".join(delta.get("reasoning_content") or "" for delta in deltas)
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2].lstrip()
    return Reply(text, list(calls.values()), finish == "length", reasoning)
