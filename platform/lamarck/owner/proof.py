"""Trials, and what the owner may do with one that passed."""

import asyncio
from dataclasses import dataclass

from pydantic import BaseModel

from lamarck.gates import custody, docket, naming, sealed
from lamarck.gates.evidence import Claim, Trial, Version
from lamarck.gates.gauntlet import Gauntlet, Proposal, Say
from lamarck.gates.precheck import Clearance, precheck
from lamarck.gates.subjects import CONFIG, Subject
from lamarck.genomes.repository import diff
from lamarck.mutation.yaml_edits import with_value
from lamarck.settings.file import BadSettings
from lamarck_boot.tree import Tree
from lamarck_ledger.errors import LamarckError, NotFound


class PrecheckReport(BaseModel):
    code: int
    reason: str


@dataclass(frozen=True)
class TrialActions:
    gauntlet: Gauntlet

    async def precheck(self, target: str | None = None) -> PrecheckReport:
        try:
            settings = (await self.gauntlet.settings.current()).settings.gates
        except BadSettings as error:
            return PrecheckReport(code=Clearance.DOUBT, reason=str(error))
        clearance, reason = precheck(settings, self.gauntlet.stop.engaged(), target)
        return PrecheckReport(code=clearance, reason=reason)

    async def trial(
        self,
        candidate: str,
        *,
        against: str | None = None,
        target: str | None = None,
        model: str | None = None,
        claim: Claim | None = None,
        say: Say = lambda line: None,
    ) -> Trial:
        """With `model`, the change is the candidate itself on that alias."""
        db = self.gauntlet.db
        new = await self.subject(await db.read(naming.version_named, candidate))
        if model is not None:
            new, old = await self._on_another_model(new, model)
        elif against is not None:
            old = await self.subject(await db.read(naming.version_named, against))
        else:
            old = await self.subject(await db.read(naming.incumbent, new.name))
        target = target or custody.likely_target(new.files, old.files)
        claim = claim or (Claim.CHEAPER if target == custody.MODEL else Claim.BETTER)
        gates = (await self.gauntlet.settings.current()).settings.gates
        joined = await db.read(sealed.has_two_splits, gates)
        return await self.gauntlet.run(Proposal(new, old, target, claim, joined), say)

    async def listing(self, limit: int | None = None) -> list[Trial]:
        return await self.gauntlet.db.read(docket.recent, limit)

    async def get(self, number: int) -> Trial:
        return await self.gauntlet.db.read(docket.get, number)

    async def sides(self, trial: Trial) -> tuple[Tree, Tree]:
        """The incumbent's files, and the candidate's."""
        at = self.gauntlet.genomes.at
        return (await at(trial.incumbent.commit)).files, (await at(trial.candidate.commit)).files

    async def diff(self, number: int) -> str:
        return await asyncio.to_thread(diff, *await self.sides(await self.get(number)))

    async def subject(self, version: Version | None) -> Subject:
        if version is None:
            raise NotFound("There is nothing to compare it with. Name one with --against.")
        return Subject.of(version.name, (await self.gauntlet.genomes.at(version.commit)).files)

    async def _on_another_model(self, subject: Subject, alias: str) -> tuple[Subject, Subject]:
        settings = (await self.gauntlet.settings.current()).settings
        if alias not in settings.models:
            raise LamarckError(f"{alias!r:.80} is not one of: {', '.join(settings.models)}.")
        files = with_value(subject.files, CONFIG, ("model",), alias)
        return (
            Subject(f"{subject.name} on {alias}", files, alias),
            Subject(subject.name, subject.files, subject.alias(settings)),
        )
