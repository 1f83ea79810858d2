"""What the owner takes home: reports, an improved document, an exported agent."""

import asyncio
from dataclasses import dataclass
from random import Random

from pydantic import BaseModel

from lamarck.gates import docket, naming
from lamarck.gates.gauntlet import Gauntlet, Say
from lamarck.gates.subjects import behaviour_hash
from lamarck.owner.files import EncodedFile, encoded
from lamarck.owner.harmless import harmless
from lamarck.owner.proof import TrialActions
from lamarck.search import report
from lamarck.search.editing import MAX_DOCUMENT_CHARACTERS
from lamarck.search.exporting import exported
from lamarck.search.improving import Improvement
from lamarck.search.report import Report
from lamarck.search.report_page import report_page
from lamarck_ledger.errors import LamarckError


class Improved(BaseModel):
    report: Report
    text: str


class Export(BaseModel):
    version: str
    verdicts: list[str]
    """Of each trial that exactly this behaviour has stood."""
    files: dict[str, EncodedFile]


@dataclass(frozen=True)
class ResultActions:
    gauntlet: Gauntlet
    trials: TrialActions
    random: Random

    async def report(self) -> Report:
        return await self.gauntlet.db.read(report.latest)

    async def report_page(self) -> str:
        return harmless(await asyncio.to_thread(report_page, await self.report()))

    async def improve(self, document: str, edits: int, say: Say) -> Improved:
        if not document.strip() or len(document) > MAX_DOCUMENT_CHARACTERS:
            raise LamarckError(f"The file must hold 1 to {MAX_DOCUMENT_CHARACTERS:,} characters.")
        found, text = await Improvement(self.gauntlet, document, self.random, say).run(edits)
        return Improved(report=found, text=text)

    async def export(self, name: str) -> Export:
        db = self.gauntlet.db
        version = await db.read(naming.version_named, name)
        subject = await self.trials.subject(version)
        trials = await db.read(docket.of_behaviour, behaviour_hash(subject.files))
        revision = await self.gauntlet.settings.last_valid()
        files = await asyncio.to_thread(exported, subject, version, trials, revision)
        verdicts = [trial.verdict.value for trial in trials]
        return Export(version=version.commit, verdicts=verdicts, files=encoded(files))
