"""Wires the scheduler."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lamarck.app.births import BirthParts
from lamarck.app.core import Core
from lamarck.app.death import DeathParts
from lamarck.app.parts import Part
from lamarck.episodes.log import Episode
from lamarck.episodes.opening import Errand
from lamarck.episodes.waking import Waker


@dataclass(frozen=True)
class LifeParts(Part):
    wake: Callable[[str, Errand], Awaitable[Episode]]


def wire_life(core: Core, waker: Waker, births: BirthParts, death: DeathParts) -> LifeParts:
    return LifeParts(waker.wake)
