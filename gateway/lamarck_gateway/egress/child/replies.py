"""What goes back to the sandbox: the proxy's own refusals, and hosts' replies without secrets."""

import re
import zlib
from functools import lru_cache

from mitmproxy import http

from lamarck_gateway.egress.refusal import HEADER, Reason, Refused
from lamarck_gateway.egress.wire import Approval
from lamarck_gateway.secrets.redaction import Redactor

_INFLATABLE = ("gzip", "x-gzip", "deflate")
_ANY_ZLIB_HEADER = 32 + zlib.MAX_WBITS
_MAX_INFLATED_CHUNK_BYTES = 2**24
_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s;,"']+)""", re.IGNORECASE)
_ASCII = bytes(range(0x20, 0x7F))


def refusal_reply(refused: Refused, method: str) -> http.Response:
    headers = {"Content-Type": "text/plain; charset=utf-8", "Connection": "close"}
    if refused.reason is Reason.NO_TOKEN:
        headers["Proxy-Authenticate"] = 'Basic realm="lamarck"'
    if refused.reason is Reason.TOO_FAST:
        headers["Retry-After"] = "1"
    text = f"Lamarck's proxy: {refused.message}\n"
    reply = http.Response.make(refused.reason.status, text, {HEADER: refused.reason, **headers})
    # Of a refused CONNECT most clients show only the status line.
    reply.data.reason = " ".join(refused.message.split()).encode("ascii", "replace")
    if method == "HEAD":
        reply.raw_content = b""
    return reply


class Passage:
    """One reply on its way through. Any of its methods may raise Refused."""

    def __init__(self, request: http.Request, reply: http.Response, approval: Approval) -> None:
        # mitmproxy goes on reading the body by the original's headers.
        self.head = head = reply.copy()
        self.received_bytes = 0
        self._max_bytes = approval.max_reply_bytes
        self._inflater: _Inflater | None = None
        self._scrubber = _redactor(approval.scrub).byte_stream() if approval.scrub else None
        head.headers.pop(HEADER, None)
        if head.status_code < 200:
            raise Refused(
                Reason.UNREADABLE, "The host tried to leave HTTP, or sent an early reply."
            )
        has_body = request.method != "HEAD" and head.status_code not in (204, 304)
        if has_body and int(head.headers.get("content-length", "0")) > self._max_bytes:
            raise _over_quota()
        if approval.scrub:
            if has_body:
                self._undo_encoding()
            _scrub_head(head, _redactor(approval.scrub))
        # Without framing, a reply that was cut would look complete.
        if has_body and "content-length" not in head.headers:
            if request.is_http10:
                head.headers.pop("transfer-encoding", None)
                head.headers["Connection"] = "close"
            elif "transfer-encoding" not in head.headers:
                head.http_version = "HTTP/1.1"
                head.headers["Transfer-Encoding"] = "chunked"

    def feed(self, chunk: bytes) -> bytes:
        """An empty chunk ends the body."""
        data = self._inflater.feed(chunk) if self._inflater else chunk
        self.received_bytes += max(len(chunk), len(data))
        if self.received_bytes > self._max_bytes:
            raise _over_quota()
        if self._scrubber is None:
            return data
        return self._scrubber.feed(data) if chunk else self._scrubber.flush()

    def _undo_encoding(self) -> None:
        headers = self.head.headers
        encoding = headers.pop("content-encoding", "").strip().lower()
        if (
            self.head.status_code == 206
            or encoding not in ("", "identity", *_INFLATABLE)
            or headers.get("transfer-encoding", "chunked").lower() != "chunked"
            or not all(map(_extends_ascii, _CHARSET.findall(headers.get("content-type", ""))))
        ):
            raise _unreadable()
        if encoding in _INFLATABLE:
            self._inflater = _Inflater()
        headers.pop("accept-ranges", None)
        if headers.get("content-length") != "0":
            headers.pop("content-length", None)


def _extends_ascii(charset: str) -> bool:
    """Many hosts answer in whichever charset a request names, such as UTF-16."""
    try:
        return charset.lower() == "binary" or _ASCII.decode(charset) == _ASCII.decode()
    except (LookupError, ValueError):
        return False


class _Inflater:
    def __init__(self) -> None:
        self._member: zlib._Decompress | None = None

    def feed(self, chunk: bytes) -> bytes:
        if not chunk and self._member:
            raise _unreadable()
        data = bytearray()
        while chunk:
            member = self._member or zlib.decompressobj(_ANY_ZLIB_HEADER)
            try:
                data += member.decompress(chunk, _MAX_INFLATED_CHUNK_BYTES - len(data))
            except zlib.error:
                raise _unreadable() from None
            if len(data) >= _MAX_INFLATED_CHUNK_BYTES:
                raise _unreadable()
            self._member, chunk = None if member.eof else member, member.unused_data
        return bytes(data)


@lru_cache(64)
def _redactor(secrets: tuple[str, ...]) -> Redactor:
    # Not by shape: packages and repositories hold test keys, and must arrive intact.
    return Redactor(secrets, by_shape=False)


def _scrub_head(head: http.Response, redactor: Redactor) -> None:
    head.data.reason = redactor.redact_bytes(head.data.reason)
    head.headers.fields = tuple(
        (name, redactor.redact_bytes(value))
        for name, value in head.headers.fields
        if not redactor.contains(name)
    )


def _unreadable() -> Refused:
    return Refused(
        Reason.UNREADABLE,
        "This host is trusted with a secret, and its reply is partial or in an encoding that "
        "cannot be checked for it.",
    )


def _over_quota() -> Refused:
    return Refused(
        Reason.QUOTA, "The reply is larger than what is left of egress.max_bytes_per_run."
    )
