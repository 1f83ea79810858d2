"""Making sure that the host will read a request as the proxy did. Pure functions."""

import re

from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.rules import Target
from lamarck_gateway.egress.wire import Headers, Question
from lamarck_gateway.secrets.hosts import authority, canonical_host, split_authority

MAX_HEAD_BYTES = 65_536

_METHOD = re.compile(r"[A-Z-]{1,20}")
_PATH = re.compile(r"/[^\x00-\x20\x7f]*")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# Meant for the proxy alone, or able to steer a request to another site behind the same server.
_NOT_FORWARDED = frozenset(
    (
        *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
        *("transfer-encoding", "content-length", "expect", "upgrade", "http2-settings"),
        *("host", "forwarded", "x-forwarded-host", "x-host"),
    )
)


def values(headers: Headers, name: str) -> list[str]:
    return [value for key, value in headers if key.lower() == name]


def target_of(question: Question) -> Target:
    try:
        if 0 < question.port < 2**16:
            return Target(canonical_host(question.host), question.port)
    except ValueError:
        pass
    raise Refused(Reason.MALFORMED, "The request does not name a valid host and port.")


def forwarded_headers(question: Question, target: Target) -> Headers:
    """The headers to send on. Raises Refused for a request that could be read in two ways."""
    headers = question.headers
    if len(question.path) + sum(len(key) + len(value) for key, value in headers) > MAX_HEAD_BYTES:
        raise Refused(Reason.TOO_LARGE, f"The URL and headers exceed {MAX_HEAD_BYTES:,} bytes.")
    if not _METHOD.fullmatch(question.method) or not _PATH.fullmatch(question.path):
        raise Refused(Reason.MALFORMED, "The request's method or path is not valid.")
    if any(not _HEADER_NAME.fullmatch(key) or _CONTROL.search(value) for key, value in headers):
        raise Refused(Reason.MALFORMED, "A header holds a line break or a control character.")
    if any("websocket" in value.lower() for value in values(headers, "upgrade")):
        raise Refused(Reason.WEBSOCKET, "WebSockets do not pass the proxy. Use plain requests.")
    if [value.lower() for value in values(headers, "transfer-encoding")] not in ([], ["chunked"]):
        raise Refused(Reason.MALFORMED, "The only transfer coding allowed is chunked.")
    hosts = values(headers, "host")
    names = hosts if question.server_name is None else [*hosts, question.server_name]
    if len(hosts) > 1 or not all(_names(name, target) for name in names):
        raise Refused(
            Reason.MALFORMED, f"The Host header and the TLS server name must both be {target}."
        )
    usual_port = target.port == (443 if question.tls else 80)
    host = authority(target.host, None if usual_port else target.port)
    kept = [(key, value) for key, value in headers if key.lower() not in _NOT_FORWARDED]
    if question.body_bytes or question.method not in ("GET", "HEAD", "OPTIONS", "DELETE"):
        kept.append(("Content-Length", str(question.body_bytes)))
    return (("Host", host), *kept)


def _names(text: str, target: Target) -> bool:
    try:
        host, port = split_authority(text)
        return canonical_host(host) == target.host and port in (None, target.port)
    except ValueError:
        return False
