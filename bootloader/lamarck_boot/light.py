"""The standard library's conveniences, without the imports that every sandbox would wait for.

`typing`, `enum`, `collections`, `functools`, `contextlib` and `signal` together take longer to
import than Python takes to start. The platform, which loads this from a file, gets the real ones.
"""

__all__ = [
    "Callable",
    "Collection",
    "IntEnum",
    "Iterable",
    "Iterator",
    "Mapping",
    "NamedTuple",
    "partial",
    "signal",
    "suppress",
]

TYPE_CHECKING = False
if TYPE_CHECKING or "__file__" in globals():
    import signal
    from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
    from contextlib import suppress
    from enum import IntEnum
    from functools import partial
    from typing import NamedTuple
else:
    import _signal as signal
    from _collections_abc import Callable, Collection, Iterable, Iterator, Mapping
    from _functools import partial

    IntEnum = object  # its members stay plain numbers

    class NamedTuple:
        """Only the fields: it cannot be compared, unpacked or copied."""

        def __init__(self, *values, **named):
            vars(self).update(zip(type(self).__annotations__, values, strict=False), **named)

    class suppress:
        def __init__(self, *kinds):
            self._kinds = kinds

        def __enter__(self):
            pass

        def __exit__(self, kind, error, traceback):
            return isinstance(error, self._kinds)
