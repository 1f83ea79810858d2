"""mitmproxy's HTTP/1 layer, changed in the two places that its hooks do not reach."""

from typing import Protocol

from mitmproxy import http, options
from mitmproxy.net.http import http1
from mitmproxy.proxy import commands, events, layer
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as http_layers
from mitmproxy.proxy.layers.http._events import ErrorCode, RequestData, ResponseProtocolError
from mitmproxy.proxy.layers.http._http1 import Http1Server


def proxy_options() -> options.Options:
    chosen = options.Options(rawtcp=False, websocket=False, http2=False)
    chosen.add_option("connection_strategy", str, "lazy", "Dial nothing before it is approved.")
    chosen.add_option("validate_inbound_headers", bool, True, "Refuse ambiguous framing.")
    for unused in ("body_size_limit", "stream_large_bodies"):
        chosen.add_option(unused, str | None, None, "The server sets the limits.")
    for unused in ("store_streamed_bodies", "proxy_debug"):
        chosen.add_option(unused, bool, False, "Nothing is kept or logged.")
    return chosen


class Owner(Protocol):
    def take_upload(self, data: bytes) -> None: ...

    def explain_failure(self, code: ErrorCode) -> http.Response: ...


class HttpLayer(http_layers.HttpLayer):
    def __init__(self, context: Context, mode: http_layers.HTTPMode, owner: Owner) -> None:
        super().__init__(context, mode)
        self._owner = owner

    def make_stream(self, stream_id: int) -> layer.CommandGenerator[None]:
        self.streams[stream_id] = _Stream(self.context.fork(), stream_id, self._owner)
        yield from self.event_to_child(self.streams[stream_id], events.Start())

    def event_to_child(
        self, child: layer.Layer, event: events.Event
    ) -> layer.CommandGenerator[None]:
        # mitmproxy's error pages quote what the host sent, which may be a secret.
        if isinstance(event, ResponseProtocolError) and isinstance(child, Http1Server):
            reply = self._owner.explain_failure(event.code)
            if child.response is None:
                raw = http1.assemble_response(reply)  # type: ignore[no-untyped-call]
                yield commands.SendData(child.conn, raw)
            event = ResponseProtocolError(event.stream_id, "", ErrorCode.KILL)
        yield from super().event_to_child(child, event)


class _Stream(http_layers.HttpStream):
    """Hands a request's body to the owner, which can limit or discard it, instead of buffering."""

    def __init__(self, context: Context, stream_id: int, owner: Owner) -> None:
        super().__init__(context, stream_id)
        self._owner = owner

    def state_consume_request_body(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, RequestData):
            self._owner.take_upload(event.data)
        else:
            yield from super().state_consume_request_body(event)
