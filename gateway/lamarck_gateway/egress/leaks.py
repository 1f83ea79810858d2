"""Finding known secrets and run tokens in what an agent is about to send."""

import zlib
from contextlib import suppress
from itertools import product
from string import ascii_lowercase, ascii_uppercase, digits
from urllib.parse import unquote_to_bytes

from lamarck_gateway.egress.wire import Question
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_gateway.secrets.shapes import RUN_TOKEN, compile_linear

_BASE64 = [*ascii_uppercase, *ascii_lowercase, *digits, r"+\-", "/_"]
_GZIP_MAGIC = b"\x1f\x8b"
_MAX_INFLATED_BYTES = 2**26
# Decoding makes an object of every escape, so a large body is decoded a window at a time.
_WINDOW_BYTES = 2**20
_OVERLAP_BYTES = 2**16


def _base64_token(offset: int) -> str:
    """A pattern for any run token that starts `offset` bytes into a group of three."""
    choices = [*[b"\0"] * offset, b"l", b"m", b"k", b"_", *[b"0123456789abcdef"] * 40, b"\0"]
    classes = []
    for bit in range((offset * 8 + 5) // 6 * 6, (len(choices) - 1) * 8 - 5, 6):
        pairs = product(choices[bit // 8], choices[bit // 8 + 1])
        sextets = {((high << 8 | low) >> (10 - bit % 8)) & 63 for high, low in pairs}
        classes.append(f"[{''.join(_BASE64[sextet] for sextet in sextets)}]")
    return "".join(classes)


_TOKEN = compile_linear("|".join([RUN_TOKEN, *map(_base64_token, range(3))]))


def head_leaks(question: Question, redactor: Redactor) -> bool:
    headers = (f"{k}: {v}" for k, v in question.headers if k.lower() != "proxy-authorization")
    head = " ".join((question.method, question.host, question.path, *headers))
    return _leaks(head.encode("latin-1", "replace"), redactor)


def body_leaks(body: bytes, redactor: Redactor) -> bool:
    if body.startswith(_GZIP_MAGIC):
        with suppress(zlib.error):
            if _leaks(zlib.decompressobj(31).decompress(body, _MAX_INFLATED_BYTES), redactor):
                return True
    return _leaks(body, redactor)


def _leaks(data: bytes, redactor: Redactor) -> bool:
    for start in range(0, len(data), _WINDOW_BYTES):
        window = data[start : start + _WINDOW_BYTES + _OVERLAP_BYTES]
        # Base64 is often wrapped into lines.
        readings = {window, unquote_to_bytes(window).translate(None, b"\r\n")}
        if any(redactor.contains_known(each) or _TOKEN.search(each) for each in readings):
            return True
    return False
