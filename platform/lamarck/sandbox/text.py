"""An agent's bytes as text that is safe to store."""


def storable(data: bytes) -> str:
    """Valid UTF-8, and free of NUL, which PostgreSQL refuses."""
    return data.decode(errors="replace").replace("\0", "\ufffd")


def one_line(data: bytes, max_bytes: int) -> str:
    """With whatever is not printable spelt out as an escape."""
    text = data[:max_bytes].decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
