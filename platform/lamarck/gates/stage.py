"""Runs one subject on one job, for the treasury's money, and keeps nothing that it wrote.

To the harness it is a new founder's first episode. Every trial has a sealed permit, so the harness
cannot tell one split from another either.
"""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, select

from lamarck.agents import records
from lamarck.episodes.closing import until_settled
from lamarck.episodes.message import News, Scoreboard, setup_of, wake_message
from lamarck.episodes.selftest import self_test
from lamarck.episodes.verdicts import Verdict
from lamarck.gates.funds import spendable
from lamarck.gates.subjects import Subject
from lamarck.genomes import layout
from lamarck.jobs.examiner import Examiner
from lamarck.jobs.records import Job, Submission
from lamarck.runs.asking import Asker, EmptyAnswer, NoAnswer
from lamarck.runs.runner import Runs, Terms
from lamarck.sandbox.spec import Ending, Launch
from lamarck.settings.live import Revision
from lamarck_boot.packages import lists_packages
from lamarck_boot.tree import File
from lamarck_gateway.models.refusal import Status
from lamarck_gateway.models.transcripts import transcripts
from lamarck_gateway.permits import Endpoint
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import Conflict
from lamarck_ledger.money import holds
from lamarck_ledger.money.accounts import TREASURY

MAX_PROMPT_REPLY_TOKENS = 4096
_NO_PACKAGES = "trial:"  # No agent's name has a colon, so no agent's /scratch is ever lent.
_IN_NO_DANGER = {"at_risk": False, "condemned": None}


class Interrupted(Conflict):
    """A run ended through no fault of its subject, so it says nothing about it."""


@dataclass
class Seat:
    """What the Agent API's stand-in knows of a run in progress."""

    job: Job
    bounty: str
    scoreboard: Mapping[str, object]
    answer: str | None = None


@dataclass(frozen=True)
class Performance:
    submission: Submission | None
    cost: int
    hindrance: str | None = None  # What got in its way: an outage, or the end of the money.


@dataclass(frozen=True)
class Stage:
    db: Database
    runs: Runs
    asker: Asker
    examiner: Examiner
    scoreboard: Scoreboard
    redactor: Callable[[], Redactor]
    seats: dict[str, Seat] = field(default_factory=dict)
    _installed: set[str] = field(default_factory=set)
    _installing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def perform(self, subject: Subject, job: Job, revision: Revision) -> Performance:
        self.runs.require_started()
        run = f"trial-{secrets.token_hex(8)}"
        act = self._ask if subject.prompt else self._wake
        submission = await act(run, subject, job, revision)
        # So that a rubric's judge can tell whether its own family wrote the answer.
        submission = submission and replace(submission, run=run)
        await until_settled(self.db, run)
        hindrance = await self.db.read(_hindrance, run, revision)
        return Performance(submission, await self.db.read(holds.spent_in_run, run), hindrance)

    async def self_test(self, subject: Subject, revision: Revision) -> Verdict:
        if subject.prompt:
            return Verdict(True)
        _, scoreboard = await self.db.read(self._newborn, revision)
        scratch = await self._packages(subject, revision)
        return await self_test(
            self.runs, revision, subject.files, scoreboard, None, self.redactor(), scratch=scratch
        )

    async def _ask(
        self, run: str, subject: Subject, job: Job, revision: Revision
    ) -> Submission | None:
        alias = subject.alias(revision.settings)
        room = min(MAX_PROMPT_REPLY_TOKENS, revision.settings.models[alias].max_output_tokens)
        text = layout.content(subject.files, subject.prompt or "").decode()
        try:
            answer = await self.asker.ask(
                "trial",
                text,
                job.prompt,
                model=alias,
                max_tokens=room,
                timeout_seconds=revision.settings.sandbox.wall_clock_seconds,
                run=run,
                sealed=True,
            )
        except EmptyAnswer:
            return None
        except NoAnswer as error:
            raise Interrupted(str(error)) from None
        return Submission(answer)

    async def _wake(
        self, run: str, subject: Subject, job: Job, revision: Revision
    ) -> Submission | None:
        setup = await asyncio.to_thread(setup_of, subject.files)
        if subject.model:
            setup = replace(setup, config={**setup.config, "model": subject.model})
        name, scoreboard = await self.db.read(self._newborn, revision)
        bounty = to_text(revision.economy.bounty if job.bounty is None else job.bounty)
        seconds = revision.settings.sandbox.wall_clock_seconds
        offer = {"id": job.id, "bounty": bounty, "files": job.has_files}
        news = News("episode", name, f"{name}.1", job.prompt, seconds, scoreboard, offer)
        launch = Launch(
            run=run,
            command=setup.entrypoint,
            genome=subject.files,
            wake=wake_message(news, setup, revision),
            wall_clock_seconds=seconds,
            scratch=await self._packages(subject, revision),
            keep_scratch=False,
        )
        cap = revision.economy.episode_cap
        terms = Terms(TREASURY, cap, sealed=True, label="trial", model=subject.model)
        seat = self.seats[run] = Seat(job, bounty, scoreboard)
        try:
            outcome = await self.runs.run(await self.examiner.equip(launch, job), None, terms)
        finally:
            del self.seats[run]
        if outcome.ending in (Ending.KILLED, Ending.LOST):
            raise Interrupted(f"A trial's run was interrupted ({outcome.detail}).")
        return await self.examiner.submission(job, outcome, seat.answer)

    def _newborn(self, conn: Connection, revision: Revision) -> tuple[str, dict[str, object]]:
        """A real agent's name and scoreboard, with the money of one that has just been born."""
        agents = records.living(conn) or records.listing(conn)
        real = self.scoreboard(conn, agents[0].name, revision) if agents else {}
        economy = revision.economy
        money = {"balance": economy.seed, "episode_cap": economy.episode_cap}
        figures = {key: to_text(n) for key, n in (money | {"spent": 0, "earned": 0}).items()}
        return agents[0].name if agents else "founder", {**real, **figures, **_IN_NO_DANGER}

    async def _packages(self, subject: Subject, revision: Revision) -> str:
        """Names a /scratch that holds its requirements, fetched by a run that sees no job."""
        wanted = layout.content(subject.files, layout.REQUIREMENTS)
        if not lists_packages(wanted):
            return _NO_PACKAGES
        scratch = _NO_PACKAGES + hashlib.sha256(wanted).hexdigest()[:16]
        async with self._installing:
            if scratch not in self._installed:
                run = f"install-{secrets.token_hex(6)}"
                seconds = revision.settings.sandbox.wall_clock_seconds
                files = {layout.REQUIREMENTS: File(wanted)}
                terms = Terms(TREASURY, 0, frozenset([Endpoint.EGRESS]), label="install")
                await self.runs.run(
                    Launch(run, "true", files, {}, seconds, scratch=scratch), None, terms
                )
                self._installed.add(scratch)
        return scratch


def _hindrance(conn: Connection, run: str, revision: Revision) -> str | None:
    endings = set(conn.scalars(select(transcripts.c.status).filter_by(run=run).distinct()))
    if Status.PROVIDER_FAILED in endings:
        return "The model's provider failed. `lamarck doctor` checks it."
    # While the colony could have paid, it was the episode cap that bound, which is its own doing.
    starved = endings & {Status.OVER_BUDGET, Status.SHORTENED}
    funds, spent = spendable(conn), holds.spent_in_run(conn, run)
    if starved and funds.left + spent < revision.economy.episode_cap:
        return f"The money for trials ran out. `{funds.command}` adds more."
    return None
