"""What a script is asked, what it answers, and what the answer is billed."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

CHARACTERS_PER_TOKEN = 4
_CAP_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_TEXT_FIELDS = ("system", "instructions", "messages", "input", "content", "text", "output")


@dataclass(frozen=True)
class Request:
    dialect: str
    """chat, responses, messages or embeddings."""
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: dict[str, Any]

    @property
    def text(self) -> str:
        """All the text of the prompt, system text first."""
        return "\n".join(_texts(self.body))

    @property
    def output_cap(self) -> int | None:
        return next((self.body[name] for name in _CAP_FIELDS if self.body.get(name)), None)


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    """A string is sent as it is, so that it can be broken JSON."""

    @property
    def arguments_text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    cut_off: bool = False
    """Say that the output cap ended the reply."""
    reasoning: str = ""
    chunk_characters: int = 16

    # Counts left as None follow from the length of the text.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    # Faults. With a status other than 200, `text` is the error's message and nothing is billed.
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay_seconds: float = 0
    no_usage: bool = False
    ignore_cap: bool = False
    ignore_stream: bool = False
    die_after_events: int | None = None
    """Drop the connection; a reply that is not streamed is dropped whole."""
    error_after_events: int | None = None
    pause_after_events: int | None = None
    """Wait there until `resume` is set or the model closes."""
    resume: threading.Event | None = None


@dataclass(frozen=True)
class Bill:
    """The provider's own count of one call. Cache tokens are a part of the input."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


def count_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def serve(request: Request, reply: Reply) -> tuple[Reply, Bill]:
    """The reply once the output cap has been applied, and its bill."""
    written = reply.reasoning + reply.text + "".join(c.arguments_text for c in reply.tool_calls)
    output = count_tokens(written) if reply.output_tokens is None else reply.output_tokens
    cap = request.output_cap
    if cap is not None and output > cap and not reply.ignore_cap:
        output = cap
        reply = replace(reply, text=reply.text[: cap * CHARACTERS_PER_TOKEN], cut_off=True)
    bill = Bill(
        count_tokens(request.text) if reply.input_tokens is None else reply.input_tokens,
        0 if request.dialect == "embeddings" else output,
        reply.cache_read_tokens,
        reply.cache_write_tokens,
        min(count_tokens(reply.reasoning), output),
    )
    return reply, bill


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for name in _TEXT_FIELDS:
            yield from _texts(value.get(name))
