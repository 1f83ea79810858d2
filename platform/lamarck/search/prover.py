"""What `lamarck run` does before its first episode and after its last."""

from dataclasses import dataclass

from lamarck.gates import naming
from lamarck.gates.custody import GENOME
from lamarck.gates.gauntlet import Gauntlet, Say
from lamarck.gates.subjects import Subject
from lamarck.genomes.template import founder_genome
from lamarck.jobs import catalogue, generators
from lamarck.jobs.records import Split
from lamarck.search import reserve, unseen
from lamarck.search.finale import Finale
from lamarck.search.planning import Plan, make_plan
from lamarck.search.report import Report
from lamarck_ledger.errors import LamarckError


@dataclass
class RunProver:
    gauntlet: Gauntlet
    _plan: Plan | None = None

    async def reserve(self, say: Say) -> int:
        """Pilots, says what the budget buys, and sets the report's cost aside."""
        db, self._plan = self.gauntlet.db, None
        settings = (await self.gauntlet.settings.current()).settings
        if not settings.search.prove or not settings.gates.enabled:
            return 0
        await db.write(reserve.release)
        try:
            await generators.refill(db, settings.jobs)
            if not await db.read(catalogue.of_split, Split.WORK):
                return 0
            if added := await unseen.generate_if_needed(db, settings):
                say(f"There were no sealed jobs to use, so the generators made {added}.")
            self._plan = await make_plan(self.gauntlet.bench, await self._founder(), settings)
        except LamarckError as error:
            say(f"The pilot failed, so this run will prove nothing. {error}")
            return 0
        for line in self._plan.lines():
            say(line)
        return await db.write(reserve.set_aside, self._plan.reserve)

    async def prove(self, finalists: list[str], say: Say) -> Report | None:
        """`finalists` are agents, best first."""
        plan, genomes = self._plan, self.gauntlet.genomes
        await self.release()
        if plan is None or not finalists:
            return None
        ranked = [Subject.of(name, (await genomes.head(name)).files) for name in finalists]
        revision = await self.gauntlet.settings.last_valid()
        finale = Finale(self.gauntlet, revision, plan, await self._founder(), GENOME, say)
        found, _ = await finale.conclude(ranked)
        return found

    async def release(self) -> None:
        self._plan = None
        await self.gauntlet.db.write(reserve.release)

    async def _founder(self) -> Subject:
        version = await self.gauntlet.db.read(naming.incumbent)
        if version is None:
            return Subject.of("the template", founder_genome({}))
        return Subject.of(version.name, (await self.gauntlet.genomes.at(version.commit)).files)
