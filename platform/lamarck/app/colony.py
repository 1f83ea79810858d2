"""A running colony: every part, wired together."""

import os
import random
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from fastapi import FastAPI

from lamarck.api.agent import hosts, thinking, work
from lamarck.api.agent.app import agent_app
from lamarck.api.owner import agents, colony, genomes, jobs, money, safety
from lamarck.api.owner.app import owner_app
from lamarck.app.births import BirthParts, wire_births
from lamarck.app.core import Core, Surroundings, open_core
from lamarck.app.life import LifeParts, wire_life
from lamarck.app.listener import listening
from lamarck.app.lock import Address
from lamarck.app.recovery import recover
from lamarck.episodes.waking import Waker
from lamarck.folder import ColonyFolder
from lamarck.owner.agents import AgentActions
from lamarck.owner.colony import ColonyActions
from lamarck.owner.genomes import GenomeActions
from lamarck.owner.jobs import JobActions
from lamarck.owner.money import MoneyActions
from lamarck.owner.safety import SafetyActions
from lamarck.population.scoreboard import scoreboard


@dataclass(frozen=True)
class Colony:
    core: Core
    waker: Waker
    births: BirthParts
    life: LifeParts
    agents: AgentActions
    genomes: GenomeActions
    jobs: JobActions
    money: MoneyActions
    safety: SafetyActions
    whole: ColonyActions

    def owner_app(self, address: Address) -> FastAPI:
        routers = [
            agents.routes(self.agents),
            genomes.routes(self.genomes),
            jobs.routes(self.jobs),
            money.routes(self.money),
            safety.routes(self.safety),
            colony.routes(self.whole),
            *self.births.owner_routes,
            *self.life.owner_routes,
        ]
        return owner_app(address.token, routers)

    async def stay_up(self, *, manual: bool) -> None:
        """Starts the work that goes on in the background of a lasting server."""
        await self.life.stay_up(manual=manual)

    async def wind_down(self) -> None:
        """Stops every run, and waits until each is recorded."""
        await self.core.runs.close()
        await self.life.close()
        await self.waker.drain()


@asynccontextmanager
async def open_colony(
    folder: ColonyFolder, world: Surroundings | None = None
) -> AsyncIterator[Colony]:
    """The caller holds the colony's lock."""
    world = world or Surroundings(time.time, random.Random(), os.environ)
    async with AsyncExitStack() as stack:
        core = await open_core(folder, world, stack)
        opened = _wire(core)
        await core.settings.last_valid()
        await recover(core)
        await opened.safety.record_switch()
        await opened.births.recover()
        await opened.life.recover()
        routers = [
            work.routes(core.db, core.settings, scoreboard),
            thinking.routes(core.db),
            hosts.routes(core.db, core.secrets.redactor),
            *opened.births.agent_routes,
            *opened.life.agent_routes,
        ]
        app = agent_app(core.gatekeeper, core.secrets.redactor, routers)
        await stack.enter_async_context(listening(app, core.agent_listener))
        stack.push_async_callback(opened.wind_down)
        yield opened


def _wire(core: Core) -> Colony:
    db, settings, redactor = core.db, core.settings, core.secrets.redactor
    waker = Waker(db, settings, core.genomes, core.runs, core.turns, redactor, scoreboard)
    births = wire_births(core, scoreboard)
    life = wire_life(core, waker, births)
    return Colony(
        core=core,
        waker=waker,
        births=births,
        life=life,
        agents=AgentActions(db, core.runs, life.wake, redactor),
        genomes=GenomeActions(db, core.genomes, core.turns),
        jobs=JobActions(db),
        money=MoneyActions(db),
        safety=SafetyActions(db, core.stop, core.runs, core.vault, core.secrets),
        whole=ColonyActions(db, settings, core.stop),
    )
