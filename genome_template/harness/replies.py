"""Reading a Chat Completions reply, whole or streamed."""

import json
import os
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from wake import Json


class Reply(NamedTuple):
    text: str
    calls: list[Json]  # as on the wire: {id, type, function: {name, arguments}}
    cut_off: bool
    reasoning: Json  # fields that the provider wants back with the calls' results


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
    def pieces(field: str) -> list[Any]:
        return [delta[field] for delta in deltas if delta.get(field)]

    text = "".join(pieces("content") or pieces("refusal"))
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2].lstrip()
    reasoning = {
        "reasoning_content": "".join(pieces("reasoning_content")),
        "thinking_blocks": list(chain(*pieces("thinking_blocks"))),
        "reasoning_details": list(chain(*pieces("reasoning_details"))),
    }
    given = {field: value for field, value in reasoning.items() if value}
    return Reply(text, _join_calls(chain(*pieces("tool_calls"))), finish == "length", given)


def _join_calls(pieces: Iterable[Json]) -> list[Json]:
    calls: list[Json] = []
    latest: dict[object, Json] = {}
    for piece in pieces:
        function = piece.get("function") or {}
        arguments = function.get("arguments") or ""
        call = latest.get(piece.get("index"))
        # Some providers give parallel calls the same index, or none.
        if not call or (function.get("name") and _is_another(piece, call)):
            call = latest[piece.get("index")] = new_call()
            calls.append(call)
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += (
            arguments if isinstance(arguments, str) else json.dumps(arguments)
        )
        # Some providers sign a call, and want the signature back with the result.
        call.update({key: piece[key] for key in ("id", "extra_content") if piece.get(key)})
    return calls


def _is_another(piece: Json, call: Json) -> bool:
    if piece.get("id"):
        return bool(piece["id"] != call["id"])
    opens = str(piece["function"].get("arguments")).startswith("{")
    return opens and call["function"]["arguments"].endswith("}")
