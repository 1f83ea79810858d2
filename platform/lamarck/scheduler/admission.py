"""Who is woken next: first those whose schedule is due, then whoever should take the next job."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.records import Agent, Status
from lamarck.jobs import board
from lamarck.jobs.records import Split
from lamarck.jobs.records import Status as JobStatus
from lamarck.population import clades
from lamarck.scheduler import agenda, funds, halts, track
from lamarck.scheduler.halts import Cause, Halt
from lamarck.scheduler.track import Record
from lamarck.settings.live import Revision
from lamarck_ledger.db import now
from lamarck_ledger.money.accounts import TREASURY, Standing, available, standings, wallet

# An agent runs one episode at a time. While the best are busy, a free slot stays empty rather than
# go to an agent that drew under this share of their score.
_WORTH_A_SLOT = 0.6
_BLANK, _EMPTY = Record(), Standing()


class Dealing(Enum):
    """How turns are given out beyond what schedules ask for."""

    NONE = auto()
    IN_TURN = auto()  # With or without a job.
    JOBS_IN_TURN = auto()
    JOBS_BY_PROMISE = auto()


@dataclass
class Admitted:
    due: list[str] = field(default_factory=list)
    dealt: list[str] = field(default_factory=list)
    halts: list[Halt] = field(default_factory=list)  # Why others were passed over.


def admit(
    conn: Connection,
    revision: Revision,
    slots: int,
    busy: Collection[str],
    dealing: Dealing,
    random: Random,
) -> Admitted:
    admitted, due = Admitted(), agenda.due(conn)
    if not due and dealing is Dealing.NONE:
        return admitted
    door = _Door(conn, revision)
    for name in due:
        if len(admitted.due) == slots:
            return admitted
        if name not in busy and not door.halt(name):
            admitted.due.append(name)
    if dealing is Dealing.NONE:
        return admitted
    if not door.agents:
        admitted.halts.append(halts.NO_AGENTS)
    if dealing is not Dealing.IN_TURN and (halt := work_halt(conn, revision)):
        admitted.halts.insert(0, halt)
        return admitted

    taken, bar = {*busy, *admitted.due}, None
    for name, score in _ranked(door, dealing, random).items():
        if len(admitted.due) + len(admitted.dealt) == slots or (bar and score < bar):
            break
        halt = None if name in taken else door.halt(name)
        if not halt and name not in taken and dealing is not Dealing.IN_TURN:
            halt = door.job_halt(name, rivals=len(taken))
        if halt:
            admitted.halts.append(halt)
            continue
        bar = bar or score * _WORTH_A_SLOT
        if name not in taken:
            taken.add(name)
            admitted.dealt.append(name)
    return admitted


def work_halt(conn: Connection, revision: Revision) -> Halt | None:
    """Why not even a newcomer could take a job."""
    if board.claimable(conn, "", revision.economy.bounty, 1):
        return None
    if board.counts(conn).get((Split.WORK, JobStatus.OPEN)):
        return halts.empty_treasury(available(conn, TREASURY))
    return halts.NO_WORK


class _Door:
    """Reads every active agent's figures once, and the dearer facts only for those at the front."""

    def __init__(self, conn: Connection, revision: Revision) -> None:
        self._conn, self._economy, self._now = conn, revision.economy, now(conn)
        self.agents = {agent.name: agent for agent in records.listing(conn, Status.ALIVE)}
        self.records = track.of_the_active(conn)
        self._wallets = standings(conn)

    def halt(self, name: str) -> Halt | None:
        record = self.records.get(name, _BLANK)
        balance = self._wallets.get(wallet(name), _EMPTY).balance
        if balance < self._economy.least_balance or balance <= record.short_at:
            return halts.broke(name, balance)
        if record.rests_until > self._now:
            message = f"{name} rests after {record.failures} failures in a row: {record.trouble}."
            return Halt(Cause.FAILING, message, record.rests_until - self._now)
        return funds.own_halt(self._conn, self.agents[name], record.short_at)

    def job_halt(self, name: str, rivals: int) -> Halt | None:
        """Each rival may be about to claim one of its jobs, and it would wake to nothing."""
        jobs = board.claimable(self._conn, name, self._economy.bounty, rivals + 1)
        return None if jobs > rivals else halts.NO_WORK


def _ranked(door: _Door, dealing: Dealing, random: Random) -> dict[str, float]:
    if dealing is Dealing.JOBS_BY_PROMISE:
        tallies = {name: door.records.get(name, _BLANK).tally for name in door.agents}
        return clades.drawn(tallies, random)
    waiting = sorted(door.agents.values(), key=_last_woken)
    return {agent.name: 1 for agent in waiting}


def _last_woken(agent: Agent) -> tuple[float, int]:
    return agent.last_woken_at or 0, agent.episodes
