"""Wires culls, death and Charon."""

from dataclasses import dataclass

from lamarck.app.births import BirthParts
from lamarck.app.core import Core
from lamarck.app.parts import Part


@dataclass(frozen=True)
class DeathParts(Part):
    async def tick(self) -> None:
        """Does whatever is due."""


def wire_death(core: Core, births: BirthParts) -> DeathParts:
    return DeathParts()
