"""Self-tests an unborn agent's harness, so that it goes live with one that stands."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.turns import Turns
from lamarck.episodes import verdicts
from lamarck.episodes.message import Scoreboard
from lamarck.episodes.selftest import self_test
from lamarck.episodes.verdicts import Verdict
from lamarck.genomes import layout
from lamarck.genomes.template import reference_harness
from lamarck.runs.runner import Runs
from lamarck.settings.live import Revision
from lamarck_boot.packages import lists_packages
from lamarck_boot.tree import Tree
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text


@dataclass(frozen=True)
class Vetted:
    files: Tree
    set_aside: str | None = None  # What to tell the newborn, if it did not get the first harness.


@dataclass(frozen=True)
class Vet:
    db: Database
    runs: Runs
    turns: Turns
    revision: Revision
    scoreboard: Scoreboard
    redactor: Redactor
    source: str | None  # Whose genome the newborn's comes from.

    async def first_that_stands(self, genome: Tree) -> Vetted:
        last_good = layout.inside(genome, layout.LAST_GOOD)
        known = await self._known(last_good)
        if known and not known.stands:
            genome, last_good = layout.without(genome, layout.LAST_GOOD), {}
        verdict = await self._verdict(genome)
        if verdict.stands:
            return Vetted(genome)
        which, files = "last good", layout.with_folder(genome, layout.HARNESS, last_good)
        if not last_good or files == genome or not await self.stands(files):
            genome = layout.without(genome, layout.LAST_GOOD)
            which, files = (
                "reference",
                layout.with_folder(genome, layout.HARNESS, reference_harness()),
            )
        return Vetted(
            files,
            f"The harness that you would have had was set aside because {verdict.cause}.\n"
            f"{verdict.traceback}\nharness/ holds the {which} harness.",
        )

    async def stands(self, genome: Tree) -> bool:
        return (await self._verdict(genome)).stands

    async def _verdict(self, genome: Tree) -> Verdict:
        harness = layout.inside(genome, layout.HARNESS)
        if harness == reference_harness():
            return Verdict(True)
        # One that passed the self-test and then crashed in an episode would pass it again.
        known = await self._known(harness)
        if known and not known.stands:
            return known
        lender, scoreboard = await self.db.read(self._stand_in)
        test = partial(self_test, self.runs, self.revision, genome, scoreboard)
        if not lists_packages(layout.content(genome, layout.REQUIREMENTS)):
            return await test(None, self.redactor)
        # The unborn has no /scratch for its packages, so it borrows the source's if it can.
        if lender is None:
            return known or await test(None, self.redactor)
        async with self.turns.of(lender):
            return await test(lender, self.redactor)

    async def _known(self, harness: Tree) -> Verdict | None:
        if self.source is None or not harness:
            return None
        return await self.db.read(verdicts.get, self.source, layout.fingerprint(harness))

    def _stand_in(self, conn: Connection) -> tuple[str | None, dict[str, object]]:
        if self.source and records.get(conn, self.source).status is records.Status.ALIVE:
            return self.source, dict(self.scoreboard(conn, self.source, self.revision))
        economy = self.revision.economy
        figures = {"balance": economy.seed, "episode_cap": economy.episode_cap}
        figures |= {"spent": 0, "earned": 0}
        return None, {name: to_text(amount) for name, amount in figures.items()}
