"""The ways in which ordinary software writes a secret down."""

import base64
import json
import re
from urllib.parse import quote, quote_plus

# Anything shorter, such as the "none" given to a local model server, also occurs by chance.
MIN_SECRET_CHARS = 8

_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_HTML = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"}
# What popular libraries write for punctuation, by a library that does so.
_ESCAPES = {
    "Gson": {char: f"\\u{ord(char):04x}" for char in "<>&='"} | {'"': '\\"', "\\": "\\\\"},
    ".NET": {char: f"\\u{ord(char):04X}" for char in "<>&+'\"`"} | {"\\": "\\\\"},
    "XML": {char: _HTML[char] for char in "&<>"},
    "Rails": _HTML,
    "PHP": _HTML | {"'": "&#039;"},
    "Django": _HTML | {"'": "&#x27;"},
    "Jinja": _HTML | {'"': "&#34;"},
    "Go": _HTML | {'"': "&#34;", "+": "&#43;"},
    "Razor": _HTML | {"'": "&#x27;", "+": "&#x2B;"},
    "Handlebars": _HTML | {"'": "&#x27;", "`": "&#x60;", "=": "&#x3D;"},
    "Mustache": _HTML | {"`": "&#x60;", "=": "&#x3D;", "/": "&#x2F;"},
}


def spellings(secret: str) -> set[bytes]:
    """The secret as it is, URL-encoded, in hex and in base64; each also inside JSON or HTML."""
    secret = secret.strip()
    if len(secret) < MIN_SECRET_CHARS:
        return set()
    raw = secret.encode(errors="surrogatepass")
    forms = {secret, raw.hex(), raw.hex().upper(), *_base64_forms(raw)}
    for encoded in (quote(raw), quote(raw, safe=""), quote_plus(raw)):
        forms |= {encoded, re.sub("%..", lambda escape: escape[0].lower(), encoded)}
    tables = [str.maketrans(escapes) for escapes in _ESCAPES.values()]
    forms |= {form.translate(table) for form in forms for table in tables}
    # Twice, because a tool call's arguments are JSON inside JSON.
    for _ in range(2):
        forms |= {escaped for form in forms for escaped in _json_forms(form)}
    return {form.encode(errors="surrogatepass") for form in forms}


def _base64_forms(raw: bytes) -> set[str]:
    forms = {base64.b64encode(raw), base64.encodebytes(raw).strip()}
    # Inside a longer text the secret starts at one of three offsets. Keep the characters that
    # depend on the secret alone.
    for offset in range(3):
        first, last = (offset * 8 + 5) // 6, (offset + len(raw)) * 8 // 6
        forms.add(base64.b64encode(bytes(offset) + raw)[first:last])
    return {variant.decode() for form in forms for variant in (form, form.translate(_URL_SAFE))}


def _json_forms(text: str) -> set[str]:
    plain = json.dumps(text, ensure_ascii=False)[1:-1]
    html_safe = re.sub("[<>&]", lambda char: f"\\u{ord(char[0]):04x}", plain)
    return {plain, html_safe, plain.replace("/", "\\/"), json.dumps(text)[1:-1]}
