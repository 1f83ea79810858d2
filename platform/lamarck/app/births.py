"""Wires births."""

from dataclasses import dataclass

from fastapi import APIRouter

from lamarck.api.agent import children
from lamarck.api.owner import births
from lamarck.app.core import Core
from lamarck.episodes.message import Scoreboard
from lamarck.owner.births import BirthActions
from lamarck.population.births.nursery import Nursery


@dataclass(frozen=True)
class BirthParts:
    nursery: Nursery
    actions: BirthActions
    owner_routes: list[APIRouter]
    agent_routes: list[APIRouter]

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
    return BirthParts(nursery, actions, [births.routes(actions)], [children.routes(db, settings)])
