"""`typing.NamedTuple` without importing `typing`, which takes a fifth of a sandbox's start."""

import sys
from collections import namedtuple

__all__ = ["NamedTuple"]

TYPE_CHECKING = False
if TYPE_CHECKING or "typing" in sys.modules:
    from typing import NamedTuple
else:

    class _Fields(type):
        def __new__(cls, name, bases, body):
            declared = super().__new__(cls, name, (), body)
            if not bases:
                return declared
            fields = declared.__annotations__
            defaults = [body[field] for field in fields if field in body]
            methods = {key: value for key, value in body.items() if callable(value)}
            return type(name, (namedtuple(name, fields, defaults=defaults),), methods)

    class NamedTuple(metaclass=_Fields):
        pass
