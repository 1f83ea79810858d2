"""The demo, act by act. It does only what an owner can do, and reports whatever comes of it."""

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
from lamarck.jobs import catalogue
from lamarck.jobs.records import Split
from lamarck.owner.agents import AgentReport
from lamarck.owner.births import Original
from lamarck.owner.checkup import State
from lamarck.owner.run_report import RunReport
from lamarck.owner.running import RunPlan
from lamarck.population import clades
from lamarck.population.births.order import Order
from lamarck.scheduler.halts import Cause
from lamarck.search import reserve, unseen
from lamarck_boot.tree import File
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.verify import Verification, verify

FOUNDERS = ("ash", "birch", "cedar")
_PLANTED = "harness/main.py"


@dataclass(frozen=True)
class Plan:
    minutes: float
    episodes: int | None
    seed: int


class Contestant(BaseModel):
    name: str
    score: Score


class DemoReport(BaseModel):
    directory: str
    run: RunReport
    agents: list[AgentReport]
    ledger: Verification
    founder: Contestant | None = None
    descendant: Contestant | None = None
    not_compared: str | None = None
    """Why those two are null, if they are."""


async def play(folder: ColonyFolder, plan: Plan, say: Callable[[str], None]) -> DemoReport:
    """The caller holds the colony's lock."""
    world = Surroundings(time.time, random.Random(plan.seed), os.environ)
    async with open_colony(folder, world) as colony, serving(colony) as address:
        sandboxes = await colony.core.sandboxes.get()
        say(f"Sandbox: {sandboxes.why}")
        await _require_an_answer(colony)
        await colony.stay_up(manual=True)
        say(f"Console, while this runs: {await sign_in_link(colony, address)}")
        story = Story(colony, plan, Narrator(colony.core.db, say))
        async with story.narrator.live():
            return await story.tell()


async def _require_an_answer(colony: Colony) -> None:
    """Else a wrong key or address would show only as minutes of episodes with no answer."""
    if (await colony.core.settings.current()).settings.models["default"].local:
        return
    for check in await colony.checkup.actions.examine():
        if check.state is State.FAILED:
            raise LamarckError(f"The demo cannot begin. {check.detail}")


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
            await self._hold_a_cull()
        founder = descendant = not_compared = None
        try:
            if contestants:
                founder, descendant = await self._compare(*contestants)
            else:
                not_compared = "No descendant got to try a job, so there is nobody to compare."
        except LamarckError as error:  # The rest of the report is paid for, and still true.
            not_compared = f"The last test was not finished. {error}"
        return DemoReport(
            directory=str(colony.core.folder.root),
            run=run,
            agents=await colony.agents.listing(),
            ledger=await colony.core.db.read(verify),
            founder=founder,
            descendant=descendant,
            not_compared=not_compared,
        )

    async def _act(self, title: str) -> None:
        await self.narrator.catch_up()
        self.narrator.say(f"\n{title}")

    async def _found(self) -> None:
        colony = self.colony
        await self._act(
            f"{len(FOUNDERS)} founders answer directly. Their jobs come from reasoning-gym: "
            f"{', '.join(setting.DATASETS)}."
        )
        settings = (await colony.core.settings.current()).settings
        # First, so that a work job which repeats one of them is refused.
        await unseen.generate_if_needed(colony.core.db, settings)
        files = setting.plain_founder(tools=settings.models["default"].tools)
        for name in FOUNDERS:
            await colony.births.actions.spawn(Order("owner", name=name, files=files), Original())

    async def _evolve(self) -> RunReport:
        await self._act("They work, earn, breed and are culled. Each child gets one mutation.")
        plan = RunPlan(self.plan.episodes, self.plan.minutes, prove=False)
        db, settings = self.colony.core.db, (await self.colony.core.settings.current()).settings
        # Or seeds and bounties could leave nothing for the last test.
        share = 20 if settings.models["default"].local else 4
        await db.write(reserve.set_aside, settings.budget.total // share)
        try:
            run = await self.colony.life.running.run(plan)
        finally:
            await db.write(reserve.release)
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
        try:
            await colony.agents.wake(name, None, None)
        except LamarckError as error:
            self.narrator.say(f"  {name} could not be woken, so the edit is still there. {error}")

    async def _hold_a_cull(self) -> None:
        await self._act("Nobody has died yet, so the demo holds a cull.")
        await self.colony.death.culls.cull(grace=False)
        if all(agent.status != "dead" for agent in await self.colony.agents.listing()):
            self.narrator.say("  Everybody survived it.")

    async def _compare(self, founder: Subject, best: Subject) -> tuple[Contestant, Contestant]:
        jobs = await self.colony.core.db.read(catalogue.of_split, Split.SEALED)
        await self._act(
            f"{founder.name}, as it was born, and its descendant {best.name} take "
            f"{len(jobs)} tasks that neither has seen."
        )
        scored = []
        for subject in (founder, best):
            score = Score.of(await self.colony.proof.bench.run(subject, jobs))
            self.narrator.say(f"  {subject.name} has finished")
            scored.append(Contestant(name=subject.name, score=score))
        return scored[0], scored[1]
