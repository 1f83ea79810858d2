"""Wires trials, gates and the search."""

from dataclasses import dataclass

from lamarck.api.agent import trial
from lamarck.api.owner import proof
from lamarck.app.births import BirthParts
from lamarck.app.core import Core
from lamarck.app.jobs import JobParts
from lamarck.app.parts import Part
from lamarck.episodes.waking import Waker
from lamarck.gates.bench import Bench
from lamarck.gates.gauntlet import Gauntlet
from lamarck.gates.stage import Stage
from lamarck.owner.books import Books
from lamarck.owner.promotion import PromotionActions
from lamarck.owner.proof import TrialActions
from lamarck.owner.results import ResultActions
from lamarck.search.prover import RunProver


@dataclass(frozen=True)
class ProofParts(Part):
    bench: Bench
    prover: RunProver
    trials: TrialActions
    promotion: PromotionActions
    results: ResultActions

    async def recover(self) -> None:
        await self.prover.release()

    async def close(self) -> None:
        await self.promotion.books.close()


def wire_proof(core: Core, waker: Waker, births: BirthParts, jobs: JobParts) -> ProofParts:
    db, settings = core.db, core.settings
    stage = Stage(db, core.runs, core.asker, jobs.examiner, waker.scoreboard, waker.redactor)
    bench = Bench(db, settings, stage)
    gauntlet = Gauntlet(db, settings, core.stop, core.genomes, bench)
    trials = TrialActions(gauntlet)
    books = Books(db, core.folder.keys)
    promotion = PromotionActions(db, settings, trials, core.folder.root / "previews", books)
    results = ResultActions(gauntlet, trials, core.world.random)
    return ProofParts(
        bench,
        RunProver(gauntlet),
        trials,
        promotion,
        results,
        owner_routes=[proof.routes(trials, promotion, results)],
        agent_routes=[trial.routes(db, stage.seats)],
    )
