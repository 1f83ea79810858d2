"""Whatever an agent wrote stays text: it cannot move a cursor, set colours or reorder a line."""

import re

# Control characters other than tab and newline, and those that reorder or cannot be encoded.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
