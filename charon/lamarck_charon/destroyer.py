"""What Charon needs from whoever knows how to end one kind of resource."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from lamarck_charon.registry import Resource
from lamarck_ledger.errors import Conflict


class NotNow(Conflict):
    """From a destroyer that may not act at present. The resource waits, and loses no attempt."""


class Destroyer(Protocol):
    """An exception from either method, or running out of time, means "not gone"."""

    @property
    def goes_last(self) -> bool:
        """True for credentials, which the destroyers of an agent's other resources may need."""

    async def destroy(self, resource: Resource, /) -> None:
        """Must be safe to repeat, and to call for a thing that was never made."""

    async def exists(self, resource: Resource, /) -> bool:
        """Asks the real system. When it cannot tell, it raises."""


class Found(NamedTuple):
    ref: str
    agent: str | None = None


@runtime_checkable
class Lister(Protocol):
    """A destroyer that also has this method takes part in the sweep for orphans."""

    async def existing(self) -> Iterable[Found]:
        """Every thing of this kind that belongs to this colony, and to no other."""
