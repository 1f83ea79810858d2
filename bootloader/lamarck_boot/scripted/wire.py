"""A scripted reply as each dialect writes it, whole or as a stream of events."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lamarck_boot.scripted.script import Bill, Reply, Request

Json = dict[str, Any]
MODEL_NAME = "scripted"


@dataclass(frozen=True)
class _Writer:
    request: Request
    reply: Reply
    bill: Bill
    number: int

    def pieces(self, text: str) -> list[str]:
        size = self.reply.chunk_characters
        return [text[start : start + size] for start in range(0, len(text), size)]

    def with_usage(self, usage: Json) -> Json:
        return {} if self.reply.no_usage else {"usage": usage}

    def openai_usage(self, input_name: str, output_name: str) -> Json:
        bill = self.bill
        cache = {
            "cached_tokens": bill.cache_read_tokens,
            "cache_write_tokens": bill.cache_write_tokens,
        }
        return self.with_usage(
            {
                input_name: bill.input_tokens,
                output_name: bill.output_tokens,
                "total_tokens": bill.input_tokens + bill.output_tokens,
                f"{input_name}_details": cache,
                f"{output_name}_details": {"reasoning_tokens": bill.reasoning_tokens},
            }
        )

    def call_id(self, index: int) -> str:
        return f"call_{self.number}_{index}"


class Chat(_Writer):
    def whole(self) -> Json:
        reply = self.reply
        text = reply.text or (None if reply.tool_calls else "")
        message: Json = {"role": "assistant", "content": text}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.tool_calls:
            message["tool_calls"] = [
                self._call(index, call.arguments_text)
                for index, call in enumerate(reply.tool_calls)
            ]
        choice = {"index": 0, "message": message, "finish_reason": self._finish()}
        return self._frame("chat.completion", [choice]) | self._usage()

    def events(self) -> Iterator[Json]:
        yield self._chunk({"role": "assistant", "content": ""})
        for piece in self.pieces(self.reply.reasoning):
            yield self._chunk({"reasoning_content": piece})
        for piece in self.pieces(self.reply.text):
            yield self._chunk({"content": piece})
        for index, call in enumerate(self.reply.tool_calls):
            yield self._chunk({"tool_calls": [{"index": index} | self._call(index, "")]})
            for piece in self.pieces(call.arguments_text):
                more = {"index": index, "function": {"arguments": piece}}
                yield self._chunk({"tool_calls": [more]})
        yield self._chunk({}, self._finish())
        asked = (self.request.body.get("stream_options") or {}).get("include_usage")
        if asked and not self.reply.no_usage:
            yield self._frame("chat.completion.chunk", []) | self._usage()

    def _call(self, index: int, arguments: str) -> Json:
        function = {"name": self.reply.tool_calls[index].name, "arguments": arguments}
        return {"id": self.call_id(index), "type": "function", "function": function}

    def _finish(self) -> str:
        return "length" if self.reply.cut_off else "tool_calls" if self.reply.tool_calls else "stop"

    def _usage(self) -> Json:
        return self.openai_usage("prompt_tokens", "completion_tokens")

    def _chunk(self, delta: Json, finish: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return self._frame("chat.completion.chunk", [choice])

    def _frame(self, kind: str, choices: list[Any]) -> Json:
        head = {"id": f"chatcmpl-scripted-{self.number}", "object": kind, "created": 0}
        return head | {"model": MODEL_NAME, "choices": choices}


class Responses(_Writer):
    def whole(self) -> Json:
        cut_off = self.reply.cut_off
        return {
            "id": f"resp_scripted_{self.number}",
            "object": "response",
            "created_at": 0,
            "model": MODEL_NAME,
            "status": "incomplete" if cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
            "output": list(self._items()),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        } | self.openai_usage("input_tokens", "output_tokens")

    def events(self) -> Iterator[Json]:
        for number, (kind, fields) in enumerate(self._steps()):
            yield {"type": f"response.{kind}", "sequence_number": number} | fields

    def _steps(self) -> Iterator[tuple[str, Json]]:
        whole = self.whole()
        begun: Json = {"status": "in_progress", "output": [], "usage": None}
        yield "created", {"response": whole | begun}
        for index, item in enumerate(whole["output"]):
            at: Json = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "message":
                part = item["content"][0]
                yield "output_item.added", at | {"item": item | {"content": []}}
                at["content_index"] = 0
                yield "content_part.added", at | {"part": part | {"text": ""}}
                for piece in self.pieces(part["text"]):
                    yield "output_text.delta", at | {"delta": piece, "logprobs": []}
                yield "output_text.done", at | {"text": part["text"], "logprobs": []}
                yield "content_part.done", at | {"part": part}
            elif item["type"] == "function_call":
                yield "output_item.added", at | {"item": item | {"arguments": ""}}
                for piece in self.pieces(item["arguments"]):
                    yield "function_call_arguments.delta", at | {"delta": piece}
                done = {"name": item["name"], "arguments": item["arguments"]}
                yield "function_call_arguments.done", at | done
            else:
                yield "output_item.added", at | {"item": item}
            yield "output_item.done", {"output_index": index, "item": item}
        yield whole["status"], {"response": whole}

    def _items(self) -> Iterator[Json]:
        reply = self.reply
        if reply.reasoning:
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            yield {"type": "reasoning", "id": f"rs_{self.number}", "summary": summary}
        if reply.text or not reply.tool_calls:
            yield {
                "type": "message",
                "id": f"msg_{self.number}",
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
            }
        for index, call in enumerate(reply.tool_calls):
            yield {
                "type": "function_call",
                "id": f"fc_{self.number}_{index}",
                "call_id": self.call_id(index),
                "name": call.name,
                "arguments": call.arguments_text,
                "status": "completed",
            }


class Messages(_Writer):
    def whole(self) -> Json:
        reply = self.reply
        stop = "max_tokens" if reply.cut_off else "tool_use" if reply.tool_calls else "end_turn"
        return {
            "id": f"msg_scripted_{self.number}",
            "type": "message",
            "role": "assistant",
            "model": MODEL_NAME,
            "content": [block for block, _ in self._blocks()],
            "stop_reason": stop,
            "stop_sequence": None,
        } | self._usage(self.bill.output_tokens)

    def events(self) -> Iterator[Json]:
        whole = self.whole()
        begun: Json = {"content": [], "stop_reason": None}
        yield {"type": "message_start", "message": whole | begun | self._usage(1)}
        for index, (block, text) in enumerate(self._blocks()):
            kind = block["type"]
            blank: Json = {"input": {}} if kind == "tool_use" else {kind: ""}
            yield {"type": "content_block_start", "index": index, "content_block": block | blank}
            for piece in self.pieces(text):
                delta = {"type": f"{kind}_delta", kind: piece}
                if kind == "tool_use":
                    delta = {"type": "input_json_delta", "partial_json": piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        usage = self.with_usage({"output_tokens": self.bill.output_tokens})
        yield {"type": "message_delta", "delta": ending} | usage
        yield {"type": "message_stop"}

    def _blocks(self) -> Iterator[tuple[Json, str]]:
        reply = self.reply
        if thought := reply.reasoning:
            yield {"type": "thinking", "thinking": thought, "signature": "scripted"}, thought
        if reply.text or not reply.tool_calls:
            yield {"type": "text", "text": reply.text}, reply.text
        for index, call in enumerate(reply.tool_calls):
            block: Json = {"type": "tool_use", "id": self.call_id(index), "name": call.name}
            block["input"] = {}
            with suppress(ValueError):
                block["input"] = json.loads(call.arguments_text)
            yield block, call.arguments_text

    def _usage(self, output_tokens: int) -> Json:
        bill = self.bill
        cached = bill.cache_read_tokens + bill.cache_write_tokens
        return self.with_usage(
            {
                "input_tokens": bill.input_tokens - cached,
                "cache_read_input_tokens": bill.cache_read_tokens,
                "cache_creation_input_tokens": bill.cache_write_tokens,
                "output_tokens": output_tokens,
            }
        )


class Embeddings(_Writer):
    def whole(self) -> Json:
        inputs = self.request.body.get("input")
        vectors = [
            {"object": "embedding", "index": index, "embedding": [1.0, 0.0, 0.0]}
            for index in range(len(inputs) if isinstance(inputs, list) else 1)
        ]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), self.bill.input_tokens)
        return {"object": "list", "model": MODEL_NAME, "data": vectors} | self.with_usage(usage)

    def events(self) -> Iterator[Json]:
        yield self.whole()


WRITERS: dict[str, type[Chat | Responses | Messages | Embeddings]] = {
    "chat": Chat,
    "responses": Responses,
    "messages": Messages,
    "embeddings": Embeddings,
}


def error(message: str) -> Json:
    """One shape that both official SDKs read."""
    return {"type": "error", "error": {"type": "scripted_error", "message": message}}
