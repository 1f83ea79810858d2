"""The HTTP server that plays a script."""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from lamarck_boot.scripted import wire
from lamarck_boot.scripted.script import Bill, Reply, Request, count_tokens, serve

_DIALECTS = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/messages": "messages",
    "/v1/embeddings": "embeddings",
}
_COUNTERS = {"/v1/messages/count_tokens": "messages", "/v1/responses/input_tokens": "responses"}
_POLL_SECONDS = 0.02


class ScriptedModel(ThreadingTCPServer):
    """Answers on loopback in Chat Completions, Responses and Anthropic Messages.

    `requests` lists every call that reached the script, and `bills` every call that was served.
    A call is billed once the script has answered, whether or not the client stays to listen.
    """

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 512

    def __init__(self, script: Callable[[Request], Reply], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Request] = []
        self.bills: list[Bill] = []
        self.closing = threading.Event()
        self.connections: set[socket.socket] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        # Waking the listener saves waiting out its poll, on systems that allow it.
        for connection in (self.socket, *self.connections.copy()):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel
    protocol_version = "HTTP/1.1"
    server_version = wire.MODEL_NAME
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent: in a self-test, standard error belongs to the harness."""

    def do_GET(self) -> None:
        model = {"id": wire.MODEL_NAME, "object": "model", "type": "model"}
        self._send(200, {"object": "list", "data": [model], "has_more": False})

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))))
        except ValueError:
            body = None
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not isinstance(body, dict):
            self._send(400, wire.error("The body must be a JSON object."))
        elif path in _COUNTERS:
            text = Request(_COUNTERS[path], headers, body).text
            self._send(200, {"input_tokens": count_tokens(text)})
        elif path in _DIALECTS:
            self._play(Request(_DIALECTS[path], headers, body))
        else:
            self._send(404, wire.error(f"The scripted model does not serve {path}."))

    def _play(self, request: Request) -> None:
        model = self.server
        model.requests.append(request)
        number = len(model.requests)
        reply, bill = serve(request, model.script(request))
        if reply.status == 200:
            model.bills.append(bill)
        model.closing.wait(reply.delay_seconds)
        writer = wire.WRITERS[request.dialect](request, reply, bill, number)
        if reply.status != 200:
            self._send(reply.status, wire.error(reply.text or "Scripted failure."), reply.headers)
        elif request.body.get("stream") and not reply.ignore_stream:
            self._stream(request.dialect, writer.events(), reply)
        elif reply.die_after_events is not None:
            self.close_connection = True
        else:
            if reply.pause_after_events is not None:
                self._pause(reply)
            self._send(200, writer.whole(), reply.headers)

    def _stream(self, dialect: str, events: Iterator[wire.Json], reply: Reply) -> None:
        framing = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self._head(200, {**framing, **reply.headers})
        for sent, event in enumerate(events):
            if sent == reply.die_after_events:
                self.close_connection = True
                return
            if sent == reply.pause_after_events:
                self._pause(reply)
            if sent == reply.error_after_events:
                self._event(dialect, wire.error("Scripted failure inside the stream."))
                break
            self._event(dialect, event)
        else:
            if dialect == "chat":
                self._chunk(b"data: [DONE]\n\n")
        self._chunk(b"")

    def _pause(self, reply: Reply) -> None:
        resume = reply.resume or self.server.closing
        while not (resume.wait(_POLL_SECONDS) or self.server.closing.is_set()):
            pass

    def _event(self, dialect: str, event: wire.Json) -> None:
        name = "" if dialect == "chat" else f"event: {event.get('type')}\n"
        self._chunk(f"{name}data: {json.dumps(event)}\n\n".encode())

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send(self, status: int, body: wire.Json, headers: Mapping[str, str] | None = None) -> None:
        data = json.dumps(body).encode()
        framing = {"content-type": "application/json", "content-length": str(len(data))}
        self._head(status, {**framing, **(headers or {})})
        self.wfile.write(data)

    def _head(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
