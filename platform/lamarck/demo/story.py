"""The demo, act by act. It does only what an owner can do, and reports whatever comes of it."""

import asyncio
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from lamarck.app.colony import Colony, open_colony
from lamarck.app.console import sign_in_link
from lamarck.app.core import Surroundings
from lamarck.app.server import serving
from lamarck.demo import setting
from lamarck.demo.narration import Narrator
from lamarck.folder import ColonyFolder
from lamarck.gates.evidence import Score
from lamarck.gates.subjects import Subject
from lamarck.jobs import adding, catalogue
from lamarck.jobs.records import Split
from lamarck.owner.agents import AgentReport
from lamarck.owner.births import Original
from lamarck.owner.run_report import RunReport
from lamarck.owner.running import RunPlan
from lamarck.population import clades
from lamarck.population.births.order import Order
from lamarck.scheduler.halts import Cause
from lamarck_boot.tree import File
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.verify import Verification, verify

FOUNDERS = ("ash", "birch", "cedar")
_PLANTED = "harness/main.py"


@dataclass(frozen=True)
class Plan:
    minutes: float
    episodes: int | None
    unseen: int
    seed: int


class Contestant(BaseModel):
    name: str
    score: Score


class DemoReport(BaseModel):
    directory: str
    run: RunReport
    agents: list[AgentReport]
    ledger: Verification
    founder: Contestant | None
    descendant: Contestant | None
    """Both are null when no descendant got to try a job."""


async def play(folder: ColonyFolder, plan: Plan, say: Callable[[str], None]) -> DemoReport:
    """The caller holds the colony's lock."""
    world = Surroundings(time.time, random.Random(plan.seed), os.environ)
    async with open_colony(folder, world) as colony, serving(colony) as address:
        sandboxes = await colony.core.sandboxes.get()
        say(f"Sandbox: {sandboxes.driver_name}: {sandboxes.why}")
        await colony.stay_up(manual=True)
        say(f"Console, while this runs: {await sign_in_link(colony, address)}")
        story = Story(colony, plan, Narrator(colony.core.db, say))
        async with story.narrator.live():
            return await story.tell()


@dataclass(frozen=True)
class Story:
    colony: Colony
    plan: Plan
    narrator: Narrator

    async def tell(self) -> DemoReport:
        colony = self.colony
        await self._found()
        run = await self._evolve()
        contestants = await self._contestants()
        await self._plant_a_broken_edit()
        if not run.deaths:
            await self._act("No cull has come due yet, so the demo holds one.")
            await colony.death.culls.cull(grace=False)
        founder, descendant = await self._compare(*contestants) if contestants else (None, None)
        return DemoReport(
            directory=str(colony.core.folder.root),
            run=run,
            agents=await colony.agents.listing(),
            ledger=await colony.core.db.read(verify),
            founder=founder,
            descendant=descendant,
        )

    async def _act(self, title: str) -> None:
        await self.narrator.catch_up()
        self.narrator.say(f"\n{title}")

    async def _found(self) -> None:
        colony, plan = self.colony, self.plan
        await self._act(
            f"{len(FOUNDERS)} founders answer directly. Their jobs come from reasoning-gym: "
            f"{', '.join(setting.DATASETS)}."
        )
        unseen = await asyncio.to_thread(setting.unseen_jobs, plan.unseen, plan.seed)
        await colony.core.db.write(adding.add, unseen, bounty=None)
        settings = (await colony.core.settings.current()).settings
        files = setting.plain_founder(tools=settings.models["default"].tools)
        for name in FOUNDERS:
            await colony.births.actions.spawn(Order("owner", name=name, files=files), Original())

    async def _evolve(self) -> RunReport:
        await self._act("They work, earn, breed and are culled. Each child gets one mutation.")
        plan = RunPlan(self.plan.episodes, self.plan.minutes, prove=False)
        run = await self.colony.life.running.run(plan)
        if run.stop.cause in (Cause.STOPPED, Cause.SETTINGS, Cause.PROVIDER):
            raise LamarckError(run.stop.message)
        return run

    async def _contestants(self) -> tuple[Subject, Subject] | None:
        """The descendant that did best on work jobs, and its founder as it was born."""
        agents = {agent.name: agent for agent in await self.colony.agents.listing()}
        tallies = {
            name: clades.Tally(agent.jobs_passed, agent.jobs_tried)
            for name, agent in agents.items()
            if agent.parent and agent.jobs_tried
        }
        if not tallies:
            return None
        best, genomes = agents[clades.proven(tallies)[0]], self.colony.genomes
        genome = await genomes.at(best.name)
        founder = await genomes.baseline(best.lineage, await genomes.at(best.lineage), "birth")
        return Subject.of(best.lineage, founder), Subject.of(best.name, genome.files)

    async def _plant_a_broken_edit(self) -> None:
        colony = self.colony
        living = [agent for agent in await colony.agents.listing() if agent.status == "alive"]
        if not living:
            return
        name = max(living, key=lambda agent: agent.jobs_passed).name
        await self._act(f"The demo itself now plants a broken edit in {name}'s {_PLANTED}.")
        source = await colony.genomes.file(name, _PLANTED)
        await colony.genomes.put(name, {_PLANTED: File(b"import no_such_module\n" + source.data)})
        await colony.agents.wake(name, None, None)

    async def _compare(self, founder: Subject, best: Subject) -> tuple[Contestant, Contestant]:
        jobs = await self.colony.core.db.read(catalogue.of_split, Split.SEALED)
        await self._act(
            f"{founder.name} and {best.name} take {len(jobs)} tasks that neither has seen."
        )
        scored = []
        for subject in (founder, best):
            score = Score.of(await self.colony.proof.bench.run(subject, jobs))
            self.narrator.say(f"  {subject.name} has finished")
            scored.append(Contestant(name=subject.name, score=score))
        return scored[0], scored[1]
