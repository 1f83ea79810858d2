"""A running colony: every part, wired together."""

import os
import random
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from fastapi import APIRouter

from lamarck.api.agent import hosts, thinking
from lamarck.api.agent.app import agent_app
from lamarck.api.owner import agents, colony, genomes, money, safety
from lamarck.app.births import BirthParts, wire_births
from lamarck.app.checkup import CheckupParts, wire_checkup
from lamarck.app.core import Core, Surroundings, open_core
from lamarck.app.death import DeathParts, wire_death
from lamarck.app.jobs import JobParts, wire_escalation, wire_jobs
from lamarck.app.life import LifeParts, wire_life
from lamarck.app.listener import listening
from lamarck.app.parts import Part
from lamarck.app.proof import ProofParts, wire_proof
from lamarck.app.recovery import recover
from lamarck.episodes.waking import Waker
from lamarck.folder import ColonyFolder
from lamarck.owner.agents import AgentActions
from lamarck.owner.colony import ColonyActions
from lamarck.owner.genomes import GenomeActions
from lamarck.owner.money import MoneyActions
from lamarck.owner.safety import SafetyActions
from lamarck.population.scoreboard import scoreboard


@dataclass(frozen=True)
class Colony:
    core: Core
    waker: Waker
    jobs: JobParts
    births: BirthParts
    death: DeathParts
    proof: ProofParts
    life: LifeParts
    escalation: Part
    checkup: CheckupParts
    agents: AgentActions
    genomes: GenomeActions
    money: MoneyActions
    safety: SafetyActions
    whole: ColonyActions

    @property
    def parts(self) -> list[Part]:
        """Each stands on those before it."""
        return [
            self.jobs,
            self.births,
            self.death,
            self.proof,
            self.life,
            self.escalation,
            self.checkup,
        ]

    @property
    def owner_routes(self) -> list[APIRouter]:
        return [
            agents.routes(self.agents),
            genomes.routes(self.genomes),
            money.routes(self.money),
            safety.routes(self.safety),
            colony.routes(self.whole),
            *(router for part in self.parts for router in part.owner_routes),
        ]

    @property
    def agent_routes(self) -> list[APIRouter]:
        return [
            thinking.routes(self.core.db),
            hosts.routes(self.core.db, self.core.secrets.redactor),
            *(router for part in self.parts for router in part.agent_routes),
        ]

    async def stay_up(self, *, manual: bool) -> None:
        for part in self.parts:
            await part.stay_up(manual=manual)

    async def wind_down(self) -> None:
        """Stops every run, and waits until each is recorded."""
        await self.core.runs.close()
        for part in reversed(self.parts):
            await part.close()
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
        for part in opened.parts:
            await part.recover()
        app = agent_app(core.gatekeeper, core.secrets.redactor, opened.agent_routes)
        await stack.enter_async_context(listening(app, core.agent_listener))
        stack.push_async_callback(opened.wind_down)
        yield opened


def _wire(core: Core) -> Colony:
    db, settings, redactor = core.db, core.settings, core.secrets.redactor
    jobs = wire_jobs(core)
    waker = Waker(
        db, settings, core.genomes, core.runs, core.turns, redactor, scoreboard, jobs.work
    )
    births = wire_births(core, scoreboard)
    death = wire_death(core, births)
    proof = wire_proof(core, waker, births, jobs)
    safety = SafetyActions(db, core.stop, core.runs, core.vault, core.secrets)
    life = wire_life(core, waker, births, death, safety.record_switch, proof.prover)
    return Colony(
        core=core,
        waker=waker,
        jobs=jobs,
        births=births,
        death=death,
        proof=proof,
        life=life,
        escalation=wire_escalation(core, proof.bench.stage),
        checkup=wire_checkup(core),
        agents=AgentActions(db, core.runs, life.wake, redactor),
        genomes=GenomeActions(db, core.genomes, core.turns, settings, redactor),
        money=MoneyActions(db),
        safety=safety,
        whole=ColonyActions(db, settings, core.stop),
    )
