"""Promotion: a preview and nothing else until the owner arms it, and a way back afterwards."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.folder import write_whole
from lamarck.gates import champion, docket, sealed
from lamarck.gates.champion import Promotion
from lamarck.gates.evidence import Gate, GateResult, Standing, Trial, Verdict
from lamarck.gates.precheck import Clearance
from lamarck.gates.review import proposers, reviewers
from lamarck.gates.settings import GateSettings
from lamarck.owner.books import Books
from lamarck.owner.proof import TrialActions
from lamarck.search.improving import DOCUMENT
from lamarck.settings.live import LiveSettings
from lamarck_ledger import flags
from lamarck_ledger.db import Database
from lamarck_ledger.errors import Conflict


class Item(BaseModel):
    question: str
    ok: bool
    required: bool
    detail: str


class PromotionState(BaseModel):
    armed: bool
    champion: Promotion | None
    history: list[Promotion]
    sealed_tasks: int
    """How many the next candidate could be tested on."""


class PromotionReport(BaseModel):
    trial: int
    promoted: bool
    preview: str
    """The path of the diff."""


@dataclass(frozen=True)
class PromotionActions:
    db: Database
    settings: LiveSettings
    trials: TrialActions
    previews: Path
    books: Books

    async def state(self) -> PromotionState:
        return await self.db.read(_state, (await self.settings.last_valid()).settings.gates)

    async def checklist(self, *, with_books: bool = True) -> list[Item]:
        """Checking the books takes as long as they are."""
        settings = (await self.settings.last_valid()).settings
        cleared = await self.trials.precheck()
        previews = sorted(self.previews.glob("trial-*.diff"))
        second = reviewers(settings, proposers(settings))
        declared = ", ".join(settings.gates.capabilities)
        return [
            Item(
                question="Are the gates on?",
                ok=cleared.code == Clearance.PROCEED,
                required=True,
                detail=cleared.reason,
            ),
            *([await self._books_item()] if with_books else []),
            Item(
                question="Is there a preview to read?",
                ok=bool(previews),
                required=False,
                detail=f"In {self.previews}." if previews else "`lamarck promote` writes one.",
            ),
            Item(
                question="Have you declared what must not get worse?",
                ok=bool(declared),
                required=False,
                detail=f"{declared}." if declared else "gates.capabilities is empty.",
            ),
            Item(
                question="Does a second vendor review?",
                ok=bool(second),
                required=False,
                detail=f"{', '.join(second)}." if second else "No, so every review falls to you.",
            ),
        ]

    async def _books_item(self) -> Item:
        books = await self.books.verify()
        return Item(
            question="Does the audit trail verify?",
            ok=books.ok,
            required=True,
            detail=books.problems[0] if books.problems else "Every entry and event is intact.",
        )

    async def arm(self) -> PromotionState:
        for item in await self.checklist():
            if item.required and not item.ok:
                raise Conflict(f"Not armed. {item.question} No. {item.detail}")
        await self.db.write(champion.set_armed, True)
        return await self.state()

    async def disarm(self) -> PromotionState:
        await self.db.write(champion.set_armed, False)
        return await self.state()

    async def review(self, number: int, *, approve: bool) -> Trial:
        """The sixth gate, where no model could take it."""
        return await self.db.write(_review, number, approve)

    async def promote(self, number: int | None = None) -> PromotionReport:
        """With no number, the latest trial that passed its sealed test."""
        trial = await self.db.read(_promotable, number)
        if (await self.trials.sides(trial))[1].keys() == {DOCUMENT}:
            raise Conflict(f"Trial {trial.id} was of a lone document, which is no agent.")
        cleared = await self.trials.precheck(trial.target)
        if cleared.code != Clearance.PROCEED:
            raise Conflict(cleared.reason)
        preview = self.previews / f"trial-{trial.id}.diff"
        self.previews.mkdir(exist_ok=True)
        write_whole(preview, (await self.trials.diff(trial.id)).encode())
        reigning = await self.db.read(champion.current)
        if reigning and await self._outdated(trial, reigning):
            raise Conflict(
                f"Trial {trial.id} was not against the present champion. Try its candidate "
                f"again with `lamarck trial trial:{trial.id}`, or `lamarck rollback` first."
            )
        promoted = await self.db.write(_promote_if_armed, trial, reigning)
        return PromotionReport(trial=trial.id, promoted=promoted, preview=str(preview))

    async def roll_back(self) -> PromotionState:
        await self.db.write(champion.roll_back)
        return await self.state()

    async def _outdated(self, trial: Trial, reigning: str) -> bool:
        incumbent, candidate = await self.trials.sides(trial)
        files = (await self.trials.gauntlet.genomes.at(reigning)).files
        if files == candidate:
            raise Conflict(f"The candidate of trial {trial.id} is the champion already.")
        return files != incumbent


def _state(conn: Connection, settings: GateSettings) -> PromotionState:
    return PromotionState(
        armed=champion.is_armed(conn),
        champion=champion.reigning(conn),
        history=champion.history(conn),
        sealed_tasks=len(sealed.offer(conn, settings).jobs),
    )


def _promotable(conn: Connection, number: int | None) -> Trial:
    trials = docket.recent(conn) if number is None else [docket.get(conn, number)]
    for trial in trials:
        if trial.verdict in (Verdict.PROVEN, Verdict.AWAITING_REVIEW):
            return trial
    which = "No trial has" if number is None else f"Trial {number} has not"
    raise Conflict(f"{which} passed the gates. `lamarck trials` shows where each stopped.")


def _promote_if_armed(conn: Connection, trial: Trial, reigning: str | None) -> bool:
    if not champion.is_armed(conn):
        return False
    if docket.get(conn, trial.id).verdict is not Verdict.PROVEN:
        raise Conflict(
            f"Trial {trial.id} waits for your review. Read `lamarck trials {trial.id} --diff`, "
            f"then run `lamarck review {trial.id} approve`."
        )
    if champion.current(conn) != reigning:
        raise Conflict("The champion changed meanwhile, so nothing was promoted.")
    champion.crown(conn, trial.id, trial.candidate.commit)
    return True


def _review(conn: Connection, number: int, approve: bool) -> Trial:
    trial = docket.get(conn, number)
    if trial.verdict is not Verdict.AWAITING_REVIEW:
        raise Conflict(f"Trial {number} does not wait for a review: it is {trial.verdict}.")
    trial.gates[-1] = GateResult(
        gate=Gate.REVIEW,
        standing=Standing.PASSED if approve else Standing.FAILED,
        summary=f"The owner {'approved' if approve else 'vetoed'} it.",
    )
    docket.announce(conn, trial, "owner")
    flags.resolve_key(conn, f"trial:{number}", actor="owner")
    return trial
