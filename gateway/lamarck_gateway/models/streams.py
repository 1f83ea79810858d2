"""Relays a provider's event stream, taking out secrets that are split across its events."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from lamarck_gateway.models import constitution, scrubbing
from lamarck_gateway.models.dialects import bridge
from lamarck_gateway.models.dialects.base import Channel, Delta, Dialect, Tally
from lamarck_gateway.models.refusal import Json, Refusal
from lamarck_gateway.secrets.redaction import Redactor, TextStream

_DONE = b"[DONE]"


def error_event(refusal: Refusal) -> bytes:
    """One event that makes both official SDKs raise, in every dialect."""
    event = refusal.body() | {"code": refusal.code, "message": refusal.message}
    return b"event: error\ndata: %b\n\n" % orjson.dumps(event)


def whole_as_stream(reply: Json, client: Dialect, asked: Json) -> bytes:
    """For a provider that answered whole, which an SDK would take for an empty stream."""
    if client.name != "chat":
        message = "This model's provider does not stream. Send the request without `stream`."
        raise Refusal(400, "no_streaming", message, param="stream")
    head = {name: value for name, value in reply.items() if name not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    chunks = [head | {"choices": [_as_delta(choice) for choice in reply["choices"]]}]
    if _wants_usage(asked):
        chunks.append(head | {"choices": [], "usage": reply.get("usage")})
    return b"".join(b"data: %b\n\n" % data for data in (*map(orjson.dumps, chunks), _DONE))


def _as_delta(choice: Json) -> Json:
    delta = {"role": "assistant"} | choice["message"]
    for name in ("tool_calls", "thinking_blocks"):
        if items := delta.get(name):
            delta[name] = [item | {"index": index} for index, item in enumerate(items)]
    finish = choice.get("finish_reason") or "stop"
    return {"index": choice.get("index", 0), "delta": delta, "finish_reason": finish}


def _wants_usage(asked: Json) -> bool:
    return bool(asked.get("stream_options", {}).get("include_usage"))


@dataclass(slots=True)
class _OpenChannel:
    stream: TextStream
    last_event: Json
    last_delta: Delta
    recent: str = ""

    def clean(self, text: str, *, last: bool) -> str:
        text = self.stream.feed(text) + self.stream.flush() if last else self.stream.feed(text)
        recent = self.recent + text
        if "-" in recent and self.last_delta.field != scrubbing.SIGNED_FIELD:
            text = constitution.quote_echoes(text, self.recent)
        self.recent = recent[-len(constitution.NAME) :]
        return text


class Relay:
    """Takes the provider's bytes and gives the client's. Unknown kinds of event pass through."""

    def __init__(
        self, dialect: Dialect, tally: Tally, redactor: Redactor, *, client: Dialect, asked: Json
    ) -> None:
        self._dialect = dialect
        self._tally = tally
        self._redactor = redactor
        self._chat = client.name == "chat"
        self._wants_usage = _wants_usage(asked)
        self._bridge = bridge.ChatStream() if client is not dialect else None
        self._open: dict[Channel, _OpenChannel] = {}
        self._begun: set[Channel] = set()
        self._unfinished_line: list[bytes] = []
        self._data_lines: list[bytes] = []

    def feed(self, data: bytes) -> bytes:
        self._unfinished_line.append(data)
        if b"\n" not in data:
            return b""
        *lines, rest = b"".join(self._unfinished_line).split(b"\n")
        self._unfinished_line = [rest]
        events: list[Json] = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data_lines.append(line[5:])
            elif self._data_lines and not line.strip():
                self._read(b"\n".join(self._data_lines), events)
                self._data_lines.clear()
        return self._write(events)

    def finish(self) -> bytes:
        """What is left once the provider has stopped sending."""
        written = self.feed(b"\n\n")
        # Some servers end a Chat Completions stream without [DONE].
        self._tally.ended |= self._dialect.name == "chat" and self._tally.finish is not None
        if not self._tally.ended or self._tally.error:
            return written
        events: list[Json] = []
        self._close(list(self._open), events)
        return written + self._write(events) + (b"data: [DONE]\n\n" if self._chat else b"")

    def _read(self, data: bytes, events: list[Json]) -> None:
        tally = self._tally
        if tally.ended or tally.error:
            return
        if data.strip() == _DONE:
            tally.ended = True
            return
        event = orjson.loads(data)
        if event.get("error") or event.get("type") == "error":
            tally.error = orjson.dumps(event.get("error") or event).decode()
            return
        deltas, ended = self._dialect.read_event(event, tally)
        for delta in deltas:
            channel = self._open.get(delta.channel)
            if channel is None:
                if not delta.holder[delta.field]:
                    continue
                channel = self._begin(delta, deltas, event, events)
            channel.last_event, channel.last_delta = event, delta
            text = channel.clean(delta.holder[delta.field], last=delta.channel.group in ended)
            delta.holder[delta.field] = text
            tally.add(delta.channel, text)
        if ended:
            self._close([key for key in self._open if key.group in ended], events)
        events.append(event)

    def _begin(
        self, delta: Delta, beside: Sequence[Delta], event: Json, events: list[Json]
    ) -> _OpenChannel:
        key = delta.channel
        if key not in self._begun:
            # Reasoning ends where the answer starts, and the answer where tool calls do.
            going_on = {one.channel for one in beside if one.holder[one.field]}
            earlier = [k for k in self._open if k.group == key.group and k.kind != key.kind]
            self._close([k for k in earlier if k not in going_on], events)
            self._begun.add(key)
        channel = self._open[key] = _OpenChannel(self._redactor.stream(), event, delta)
        return channel

    def _close(self, keys: list[Channel], events: list[Json]) -> None:
        for key in keys:
            channel = self._open.pop(key)
            if tail := channel.clean("", last=True):
                self._tally.add(key, tail)
                events.append(
                    self._dialect.tail_event(channel.last_event, channel.last_delta, tail)
                )

    def _write(self, events: list[Json]) -> bytes:
        if self._bridge:
            events = [chunk for event in events for chunk in self._bridge.translate(event)]
        if self._chat and not self._wants_usage:
            # The gateway asked for this last chunk, and its empty `choices` breaks many clients.
            events = [event for event in events if event.get("choices") or "usage" not in event]
        written = b"".join(map(self._frame, events))
        if scrubbing.needs_cleaning(written, self._redactor):
            return b"".join(self._frame(scrubbing.clean_reply(e, self._redactor)) for e in events)
        return written

    def _frame(self, event: Json) -> bytes:
        if self._chat:
            return b"data: %b\n\n" % orjson.dumps(event)
        name = orjson.dumps(str(event.get("type")))[1:-1]
        return b"event: %b\ndata: %b\n\n" % (name, orjson.dumps(event))
