"""Plain data as JSON. Only values cross between sandboxes, never an object's behaviour."""

TYPE_CHECKING = False  # Importing `typing` would be a tenth of a check's time.
if TYPE_CHECKING:
    from typing import Any

_WORD = 2**63


class NotPlain(Exception):
    pass


def encode(value: "Any") -> "Any":
    """A subclass counts as its base, so a named tuple is a tuple."""
    if value is None or isinstance(value, bool | float | str):
        return value
    if isinstance(value, int):
        return value if -_WORD < value < _WORD else {"int": hex(value)}
    if isinstance(value, list):
        return [encode(each) for each in value]
    if isinstance(value, tuple):
        return {"tuple": [encode(each) for each in value]}
    if isinstance(value, set | frozenset):
        return {"set": sorted((encode(each) for each in value), key=repr)}
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(each)] for key, each in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    raise NotPlain(f"a {type(value).__name__} is not plain data")


def decode(value: "Any") -> "Any":
    if isinstance(value, list):
        return [decode(each) for each in value]
    if not isinstance(value, dict):
        return value
    [(tag, inner)] = value.items()
    if tag == "int":
        return int(inner, 16)
    if tag == "bytes":
        return bytes.fromhex(inner)
    return {"tuple": tuple, "set": set, "dict": dict}[tag](decode(inner))
