"""Wires births."""

from dataclasses import dataclass

from lamarck.api.agent import children
from lamarck.api.owner import births
from lamarck.app.core import Core
from lamarck.app.parts import Part
from lamarck.episodes.message import Scoreboard
from lamarck.owner.births import BirthActions
from lamarck.population.births.nursery import Nursery


@dataclass(frozen=True)
class BirthParts(Part):
    nursery: Nursery
    actions: BirthActions

    async def recover(self) -> None:
        await self.nursery.recover()


def wire_births(core: Core, scoreboard: Scoreboard) -> BirthParts:
    db, settings, redactor = core.db, core.settings, core.secrets.redactor
    nursery = Nursery(
        db,
        settings,
        core.genomes,
        core.runs,
        core.turns,
        core.asker,
        redactor,
        scoreboard,
        core.world.random,
    )
    actions = BirthActions(db, settings, nursery, redactor)
    return BirthParts(
        nursery,
        actions,
        owner_routes=[births.routes(actions)],
        agent_routes=[children.routes(db, settings)],
    )
