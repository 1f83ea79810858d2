"""One connection from a sandbox.

This drives mitmproxy's protocol layers itself and loads none of its addons, whose manager logs
an exception and lets the request go on. Here any exception cuts the connection.
"""

import asyncio
import logging
import sys
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mitmproxy import connection, http, options
from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy import commands, events, layer, mode_specs, server
from mitmproxy.proxy.layers import tls
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.layers.http import _hooks as hooks
from mitmproxy.proxy.layers.http._events import ErrorCode

from lamarck_gateway.egress import wire
from lamarck_gateway.egress.child.exchange import Exchange, check_token, question_about
from lamarck_gateway.egress.child.layers import HttpLayer, proxy_options
from lamarck_gateway.egress.child.line import Line
from lamarck_gateway.egress.child.replies import refusal_reply
from lamarck_gateway.egress.child.tls import ClientContexts, dial
from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.secrets.hosts import canonical_host

# mitmproxy buffers without limit whatever it cannot parse yet, such as a header that never ends.
_MAX_UNPARSED_BYTES = 2**19
_FIRST_REQUEST_SECONDS = 30
_TLS_SIGNATURE_BYTES = 3


@dataclass(frozen=True, slots=True)
class Shared:
    socket_path: Path
    patience_seconds: float
    contexts: ClientContexts
    mitmproxy: options.Options = field(default_factory=proxy_options)
    buffered: Counter[str] = field(default_factory=Counter)


class Connection(server.LiveConnectionHandler):
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, shared: Shared
    ) -> None:
        super().__init__(reader, writer, shared.mitmproxy, mode_specs.ProxyMode.parse("regular"))
        self.layer = HttpLayer(self.layer.context, HTTPMode.regular, self)
        self._shared = shared
        self._line = Line(shared.socket_path, shared.patience_seconds, self.cut)
        self._tunnel: wire.Question | None = None
        self._exchange: Exchange | None = None
        self._route: wire.Route | None = None
        self._unparsed_bytes = {"client": 0, "host": 0}
        self._hook_turn = asyncio.Lock()
        self._is_cut = False
        self._deadline = asyncio.get_running_loop().call_later(_FIRST_REQUEST_SECONDS, self.cut)

    async def serve(self) -> None:
        try:
            await self.handle_client()
        finally:
            self.cut()

    def cut(self) -> None:
        if self._is_cut:
            return
        self._is_cut = True
        self._deadline.cancel()
        if self._exchange:
            self._exchange.finish(complete=False)
        self._line.close()
        for io in self.transports.values():
            if isinstance(io.writer, asyncio.StreamWriter):
                io.writer.transport.abort()
            if io.handler:
                io.handler.cancel()

    async def handle_hook(self, hook: commands.StartHook) -> None:
        try:
            async with self._hook_turn:
                await self._dispatch(hook)
        except Exception:
            self.log("a hook failed", logging.ERROR)

    async def _dispatch(self, hook: commands.StartHook) -> None:
        match hook:
            case hooks.HttpConnectHook():
                await self._open_tunnel(hook.flow)
            case layer.NextLayerHook():
                self._enter_tunnel(hook.data)
            case tls.TlsStartClientHook() if self._tunnel:
                hook.data.ssl_conn = self._shared.contexts.accept(canonical_host(self._tunnel.host))
            case hooks.HttpRequestHeadersHook():
                await self._begin_request(hook.flow)
            case hooks.HttpRequestHook() if self._exchange:
                await self._send_request(hook.flow, self._exchange)
            case hooks.HttpResponseHeadersHook() if self._exchange and not self._exchange.refusal:
                self._begin_reply(hook.flow, self._exchange)
            case hooks.HttpResponseHook() if self._exchange:
                self._exchange.finish(complete=True)

    async def _open_tunnel(self, flow: http.HTTPFlow) -> None:
        question = question_about(flow, "tunnel", None)
        try:
            check_token(question)
            await self._line.ask(question, wire.Proceed)
        except Refused as refused:
            flow.response = refusal_reply(refused, question.method)
        else:
            self._tunnel = question
            self._deadline.cancel()

    def _enter_tunnel(self, choice: layer.NextLayer) -> None:
        """A tunnel holds HTTP, with or without TLS. Nothing is ever passed on unread."""
        opening = choice.data_client()  # type: ignore[no-untyped-call]
        if len(opening) < _TLS_SIGNATURE_BYTES:
            return
        if starts_like_tls_record(opening):
            choice.layer = secure = tls.ClientTLSLayer(choice.context)
            secure.child_layer = HttpLayer(choice.context, HTTPMode.transparent, self)
        else:
            choice.layer = HttpLayer(choice.context, HTTPMode.transparent, self)

    async def _begin_request(self, flow: http.HTTPFlow) -> None:
        self._unparsed_bytes["client"] = 0
        question = question_about(flow, "request", self._tunnel)
        self._exchange = exchange = Exchange(question, self._line, self._shared.buffered)
        length = flow.request.headers.get("content-length", "0")
        if not flow.error and (length != "0" or "transfer-encoding" in flow.request.headers):
            try:
                await exchange.ask_to_upload(int(length))
                self._deadline.cancel()
            except Refused as refused:
                exchange.refusal = refused

    def take_upload(self, data: bytes) -> None:
        self._unparsed_bytes["client"] = 0
        if self._exchange:
            self._exchange.take_upload(data)

    async def _send_request(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        try:
            flow.request = await exchange.approved(flow.request)
        except Refused as refused:
            exchange.refusal = refused
            flow.response = refusal_reply(refused, exchange.question.method)
            return
        self._deadline.cancel()
        route = exchange.approval.route if exchange.approval else None
        if route != self._route:
            self._route = route
            for kept_alive in self.transports.keys() - {self.client}:
                self.close_connection(kept_alive)

    def _begin_reply(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        def pass_chunk(chunk: bytes) -> list[bytes]:
            self._unparsed_bytes["host"] = 0
            try:
                data = exchange.pass_chunk(chunk)
            except Refused as refused:
                exchange.refusal = refused
                self.cut()
                return []
            # An empty chunk would end the reply.
            return [data] if data else []

        self._unparsed_bytes["host"] = 0
        try:
            if flow.response:
                flow.response = exchange.begin_reply(flow.request, flow.response)
                flow.response.stream = pass_chunk
        except Refused as refused:
            exchange.refusal = refused
            flow.kill()  # type: ignore[no-untyped-call]

    def explain_failure(self, code: ErrorCode) -> http.Response:
        refused = Refused(Reason.UNREACHABLE, "The host hung up, or did not answer in HTTP.")
        if code in (ErrorCode.REQUEST_VALIDATION_FAILED, ErrorCode.DESTINATION_UNKNOWN):
            refused = Refused(Reason.MALFORMED, "The request has no valid destination or framing.")
        exchange = self._exchange
        if exchange is None:
            return refusal_reply(refused, "GET")
        if code is not ErrorCode.KILL:
            exchange.refusal = exchange.refusal or refused
        exchange.finish(complete=False)
        return refusal_reply(exchange.refusal or refused, exchange.question.method)

    async def open_connection(self, command: commands.OpenConnection) -> None:
        """The only place that dials, and only where the present request's approval says."""
        exchange, host = self._exchange, command.connection
        if self._is_cut or exchange is None or exchange.approval is None:
            self.cut()
            return
        try:
            reader, writer = await dial(exchange.approval.route)
        except Refused as refused:
            exchange.refusal, host.error = refused, refused.reason
            del self.transports[host]
            await self.server_event(events.OpenConnectionCompleted(command, host.error))
            return
        host.state = connection.ConnectionState.OPEN
        self.transports[host] = server.ConnectionIO(asyncio.current_task(), reader, writer)
        await self.server_event(events.OpenConnectionCompleted(command, None))
        await self.handle_connection(host)

    async def server_event(self, event: events.Event) -> None:
        if isinstance(event, events.DataReceived):
            side = "client" if event.connection is self.client else "host"
            self._unparsed_bytes[side] += len(event.data)
            if self._unparsed_bytes[side] > _MAX_UNPARSED_BYTES:
                self.cut()
        if self._is_cut:
            # This lets each reader end at once, instead of waiting to write.
            if isinstance(event, events.ConnectionClosed):
                event.connection.state = connection.ConnectionState.CLOSED
            return
        await super().server_event(event)

    async def drain_writers(self) -> None:
        # Read no further while a question is open, or a fast sender would fill the memory.
        await asyncio.sleep(0)
        async with self._hook_turn:
            pass
        await super().drain_writers()  # type: ignore[no-untyped-call]

    def log(self, message: str, level: int = logging.INFO, exc_info: Any = None) -> None:
        """Messages and exceptions quote traffic, so only the place of an error is shown."""
        if level >= logging.ERROR:
            error = sys.exception()
            place = traceback.extract_tb(error.__traceback__)[-1] if error else None
            print(f"egress proxy: cut after {type(error).__name__} in {place}", file=sys.stderr)
            self.cut()
