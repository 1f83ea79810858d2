"""Searches for a better version of one prompt or skill file. Only work jobs are ever shown."""

import hashlib
from dataclasses import asdict, dataclass, field
from random import Random

from sqlalchemy import Connection, select

from lamarck.gates.bench import TaskRun
from lamarck.gates.contest import each_once
from lamarck.gates.evidence import Score
from lamarck.gates.gauntlet import Gauntlet, Say
from lamarck.gates.stage import Interrupted
from lamarck.gates.subjects import Subject
from lamarck.jobs import catalogue
from lamarck.jobs.records import Job, Split
from lamarck.mutation.mutant import Unusable
from lamarck.population import clades
from lamarck.population.clades import Node, Tally
from lamarck.runs.asking import EmptyAnswer, NoAnswer
from lamarck.search import editing, reserve
from lamarck.search.finale import Finale
from lamarck.search.planning import make_plan
from lamarck.search.report import Report
from lamarck.search.tables import drafts
from lamarck.settings.model import Settings
from lamarck_boot.tree import File
from lamarck_ledger.errors import LamarckError

# What it is called in the genome store, whatever the owner's file is called.
DOCUMENT = "PROMPT.md"
_ORIGINAL = "original"
_FAILURES_SHOWN = 3
_EDITS_SHOWN = 12
_REPLY_TOKENS = 4000


@dataclass(frozen=True)
class Draft:
    parent: str
    text: str  # Empty when the edit could not be used.
    edit: str
    outcome: str
    kept: bool = False


@dataclass
class Improvement:
    gauntlet: Gauntlet
    original: str
    random: Random
    say: Say
    _work: list[Job] = field(default_factory=list)
    _drafts: list[Draft] = field(default_factory=list)
    # By name, for the drafts that earned a run on all the work jobs. Parents come first.
    _kept: dict[str, tuple[Draft, list[TaskRun]]] = field(default_factory=dict)

    async def run(self, edits: int) -> tuple[Report, str]:
        """The report and the best text. Edits made by earlier runs count towards `edits`."""
        db, founder = self.gauntlet.db, _subject(_ORIGINAL, self.original)
        revision = await self.gauntlet.settings.current()
        settings = revision.settings
        self._work = each_once(await db.read(catalogue.of_split, Split.WORK))
        if not self._work:
            raise LamarckError("There are no work jobs to learn from.")
        del self._work[settings.search.work_tasks :]
        plan = await make_plan(self.gauntlet.bench, founder, settings)
        for line in plan.lines():
            self.say(line)
        await db.write(reserve.set_aside, plan.reserve)
        notes = []
        try:
            await self._search(edits, settings)
        except (Interrupted, NoAnswer) as stop:
            notes.append(f"The search ended early. {stop}")
        finally:
            await db.write(reserve.release)
        finale = Finale(self.gauntlet, revision, plan, founder, DOCUMENT, self.say)
        found, best = await finale.conclude(self._finalists(), notes)
        return found, best.files[DOCUMENT].data.decode()

    async def _search(self, edits: int, settings: Settings) -> None:
        db, key = self.gauntlet.db, hashlib.sha256(self.original.encode()).hexdigest()
        await self._keep(_ORIGINAL, Draft("", self.original, "", ""))
        for draft in await db.read(_stored, key):
            await self._add(draft)
        while len(self._drafts) < edits and (parent := self._choose_parent()):
            draft = await self._attempt(parent, settings)
            await db.write(_store, key, draft)
            self.say(f"Edit {len(self._drafts) + 1}, of {parent}: {draft.outcome}.")
            await self._add(draft)

    def _choose_parent(self) -> str | None:
        """By its descendants' results. None once one passes everything."""
        nodes = [Node(name, self._kept[name][0].parent, t) for name, t in self._tallies().items()]
        if any(node.tally.passed == node.tally.tried for node in nodes):
            return None
        draws = clades.drawn(clades.pooled(nodes), self.random)
        return max(draws, key=draws.__getitem__)

    async def _attempt(self, parent: str, settings: Settings) -> Draft:
        """Reflects on a few failures, and runs the rest only if the edit mends one of them."""
        bench, (source, runs) = self.gauntlet.bench, self._kept[parent]
        failed = [(job, run) for job, run in zip(self._work, runs, strict=True) if not run.passed]
        failed = self.random.sample(failed, min(_FAILURES_SHOWN, len(failed)))
        earlier = [(each.edit, each.outcome) for each in self._drafts[-_EDITS_SHOWN:]]
        alias = settings.search.model or settings.default_alias
        try:
            reply = await bench.stage.asker.ask(
                "improve",
                editing.INSTRUCTIONS,
                editing.briefing(source.text, failed, earlier),
                model=alias,
                max_tokens=_REPLY_TOKENS,
            )
            text, edit = editing.edited(source.text, reply, [job for job, _ in failed])
        except (Unusable, EmptyAnswer) as error:
            return Draft(parent, "", "", f"not used, as {str(error).lower().rstrip('.')}")
        told = edit.model_dump_json()
        if text.strip() in {each.strip() for each in (self.original, *self._texts())}:
            return Draft(parent, "", told, "not run, as it gives a text that was tried before")
        subject = _subject("edit", text)
        if not any(run.passed for run in await bench.run(subject, [job for job, _ in failed])):
            return Draft(parent, text, told, "it mended none of the failures that it aimed at")
        new, old = Score.of(await bench.run(subject, self._work)), Score.of(runs)
        outcome = f"it passed {new.passed} of {new.tasks} work tasks, against {old.passed}"
        return Draft(parent, text, told, outcome, kept=True)

    async def _add(self, draft: Draft) -> None:
        self._drafts.append(draft)
        if draft.kept:
            await self._keep(f"edit {len(self._drafts)}", draft)

    async def _keep(self, name: str, draft: Draft) -> None:
        runs = await self.gauntlet.bench.run(_subject(name, draft.text), self._work)
        self._kept[name] = draft, runs

    def _texts(self) -> list[str]:
        return [draft.text for draft in self._drafts if draft.text]

    def _tallies(self) -> dict[str, Tally]:
        scores = {name: Score.of(runs) for name, (_, runs) in self._kept.items()}
        return {name: Tally(each.passed, each.tasks, each.cost) for name, each in scores.items()}

    def _finalists(self) -> list[Subject]:
        tallies = self._tallies()
        return [
            _subject(name, self._kept[name][0].text)
            for name in clades.proven(tallies)
            if tallies[name].passed > tallies[_ORIGINAL].passed
        ]


def _subject(name: str, text: str) -> Subject:
    return Subject(name, {DOCUMENT: File(text.encode())}, prompt=DOCUMENT)


def _stored(conn: Connection, original: str) -> list[Draft]:
    query = select(*drafts.c["parent", "text", "edit", "outcome", "kept"])
    rows = conn.execute(query.filter_by(original=original).order_by(drafts.c.id))
    return [Draft(*row) for row in rows]


def _store(conn: Connection, original: str, draft: Draft) -> None:
    conn.execute(drafts.insert().values(original=original, **asdict(draft)))
