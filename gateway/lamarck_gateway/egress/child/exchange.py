"""One request and its reply, from the first header to the last byte."""

import base64
from collections import Counter
from contextlib import suppress
from typing import Literal

from mitmproxy import http

from lamarck_gateway.egress import wire
from lamarck_gateway.egress.child.line import Line
from lamarck_gateway.egress.child.replies import Passage
from lamarck_gateway.egress.refusal import Reason, Refused

_PROGRESS_BYTES = 2**20
_LARGEST_UPLOADS_AT_ONCE = 4


def question_about(
    flow: http.HTTPFlow, kind: Literal["tunnel", "request"], tunnel: wire.Question | None
) -> wire.Question:
    """Inside a tunnel, the destination and the token are the tunnel's, whatever a request says."""
    request, client = flow.request, flow.client_conn
    return wire.Question(
        kind=kind,
        token=tunnel.token if tunnel else _token(request.headers.get("proxy-authorization", "")),
        method=request.data.method.decode("latin-1"),
        tls=client.tls if tunnel else request.scheme == "https",
        host=tunnel.host if tunnel else request.host.encode(errors="replace").decode(),
        port=tunnel.port if tunnel else request.port,
        path=request.data.path.decode("latin-1"),
        headers=tuple(
            (k.decode("latin-1"), v.decode("latin-1")) for k, v in request.headers.fields
        ),
        server_name=client.sni,
    )


def check_token(question: wire.Question) -> None:
    if not question.token:
        raise Refused(
            Reason.NO_TOKEN, "Give the run's token as the password, as $HTTPS_PROXY does."
        )


def _token(authorization: str) -> str:
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(encoded).decode("latin-1").partition(":")[2]
    return ""


class Exchange:
    def __init__(self, question: wire.Question, line: Line, buffered: Counter[str]) -> None:
        """`buffered` counts the bytes of each run's uploads that this process is holding."""
        self.question = question
        self.refusal: Refused | None = None
        self.approval: wire.Approval | None = None
        self._line = line
        self._buffered = buffered
        self._leave: wire.Proceed | None = None
        self._body = bytearray()
        self._offered_bytes = 0
        self._held_bytes = 0
        self._passage: Passage | None = None
        self._told_bytes = 0

    async def ask_to_upload(self, declared_bytes: int) -> None:
        check_token(self.question)
        question = self.question.model_copy(update={"kind": "upload", "body_bytes": declared_bytes})
        self._leave = await self._line.ask(question, wire.Proceed)

    def take_upload(self, data: bytes) -> None:
        """A refused body is read and dropped: a client reads no reply until it has sent it all."""
        self._offered_bytes += len(data)
        leave = self._leave
        if self.refusal or leave is None or self._offered_bytes > leave.max_request_bytes:
            return
        if self._buffered[leave.run] > leave.max_request_bytes * _LARGEST_UPLOADS_AT_ONCE:
            self.refusal = Refused(Reason.TOO_FAST, "Too many large uploads are under way at once.")
            self._release_body()
            return
        self._body += data
        self._held_bytes += len(data)
        self._buffered[leave.run] += len(data)

    async def approved(self, request: http.Request) -> http.Request:
        """The request as the server wants it sent."""
        if self.refusal:
            raise self.refusal
        check_token(self.question)
        if self._offered_bytes > len(self._body):
            await self.ask_to_upload(self._offered_bytes)
            raise Refused(Reason.TOO_LARGE, "The body exceeded egress.max_request_bytes.")
        body, self._body = bytes(self._body), bytearray()
        question = self.question.model_copy(update={"body_bytes": len(body)})
        self.approval = await self._line.ask(question, wire.Approval, body)
        outgoing = request.copy()
        outgoing.headers = http.Headers(
            [(k.encode("latin-1"), v.encode("latin-1")) for k, v in self.approval.headers]
        )
        outgoing.raw_content = body
        outgoing.data.authority = b""
        # To mitmproxy the host speaks plain HTTP: `dial` adds the TLS, and verifies it.
        outgoing.data.scheme = b"http"
        return outgoing

    def begin_reply(self, request: http.Request, reply: http.Response) -> http.Response:
        if self.approval is None:
            raise Refused(Reason.UNDECIDED, "The request was not approved.")
        self._passage = Passage(request, reply, self.approval)
        return self._passage.head

    def pass_chunk(self, chunk: bytes) -> bytes:
        if self._passage is None:
            raise Refused(Reason.UNDECIDED, "The reply was not checked.")
        data = self._passage.feed(chunk)
        if self._passage.received_bytes - self._told_bytes >= _PROGRESS_BYTES:
            self._line.tell(wire.Progress(received_bytes=self._untold_bytes()))
        return data

    def finish(self, *, complete: bool) -> None:
        self._release_body()
        approval, self.approval = self.approval, None
        if approval:
            finished = wire.Finished(
                received_bytes=self._untold_bytes(),
                status=self._passage.head.status_code if self._passage else None,
                complete=complete,
                failure=self.refusal.reason if self.refusal else None,
            )
            self._line.tell(finished)

    def _untold_bytes(self) -> int:
        before = self._told_bytes
        self._told_bytes = self._passage.received_bytes if self._passage else 0
        return self._told_bytes - before

    def _release_body(self) -> None:
        if self._leave:
            self._buffered -= Counter({self._leave.run: self._held_bytes})
        self._body, self._held_bytes = bytearray(), 0
