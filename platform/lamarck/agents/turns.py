"""One thing at a time changes an agent's genome: an episode, a revert, a death."""

import asyncio
from weakref import WeakValueDictionary


class Turns:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, agent: str) -> asyncio.Lock:
        return self._locks.setdefault(agent, asyncio.Lock())
