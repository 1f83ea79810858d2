"""Opens an episode: its record, its job, and the news for its wake message."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection

from lamarck.agents import inbox, records
from lamarck.episodes import log
from lamarck.episodes.fallback import Choice
from lamarck.episodes.message import News, Scoreboard
from lamarck.genomes import layout
from lamarck.jobs import board
from lamarck.jobs.records import Claim
from lamarck.settings.live import Revision
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import Conflict, LamarckError

MAX_TASK_CHARACTERS = 1_000_000
BOARD_SIZE = 20


@dataclass(frozen=True)
class Errand:
    """What an agent is woken for. With nothing set, it is shown the job board."""

    task: str | None = None
    job: str | None = None  # The owner's choice, which may be any work job.
    next_job: bool = False  # The next paid job on the board, if there is one.

    def __post_init__(self) -> None:
        if self.task is not None and self.job is not None:
            raise LamarckError("Give a task or a job, not both.")
        if len(self.task or "") > MAX_TASK_CHARACTERS:
            raise LamarckError(f"A task may be at most {MAX_TASK_CHARACTERS:,} characters.")


@dataclass(frozen=True)
class Opened:
    news: News
    letters: list[inbox.Message]


def open_episode(
    conn: Connection,
    name: str,
    errand: Errand,
    choice: Choice,
    revision: Revision,
    scoreboard: Scoreboard,
) -> Opened:
    agent = records.get_active(conn, name)
    episode = log.next_id(agent)
    claim = None
    if errand.job is not None or errand.next_job:
        claim = _claim(conn, episode, agent, revision, errand.job, by_owner=errand.job is not None)
    task = claim.task if claim else errand.task
    harness_hash = layout.harness_hash(choice.genome.files)
    log.start(conn, episode, name, choice.source, harness_hash, task, claim.job if claim else None)
    letters = inbox.waiting(conn, name)
    news = News(
        mode="episode",
        agent=name,
        episode=episode,
        task=task,
        seconds=revision.settings.sandbox.wall_clock_seconds,
        scoreboard=scoreboard(conn, name, revision),
        job=_described(claim) if claim else None,
        jobs=offers(conn, name, revision) if task is None else [],
        inbox=[{"kind": letter.kind, "text": letter.text} for letter in letters],
        verdicts=[
            asdict(verdict) | {"paid": to_text(verdict.paid)}
            for verdict in board.undelivered_verdicts(conn, name)
        ],
    )
    return Opened(news, letters)


def _described(claim: Claim) -> dict[str, object]:
    return {"id": claim.job, "bounty": to_text(claim.bounty), "files": claim.has_files}


def mark_read(conn: Connection, opened: Opened) -> None:
    inbox.remove(conn, opened.letters)
    board.mark_delivered(conn, [str(verdict["episode"]) for verdict in opened.news.verdicts])


def offers(conn: Connection, agent: str, revision: Revision) -> list[dict[str, str]]:
    return [
        {"id": offer.id, "bounty": to_text(offer.bounty), "preview": offer.preview}
        for offer in board.offers(conn, agent, revision.economy.bounty, BOARD_SIZE)
    ]


def claim_from_board(conn: Connection, episode: str, job: str, revision: Revision) -> Claim:
    """For an agent that picks its own job."""
    agent = records.get_active(conn, log.get(conn, episode).agent)
    claim = _claim(conn, episode, agent, revision, job, by_owner=False, running=True)
    if claim is None:
        raise Conflict("That job is no longer on offer.")
    log.note(conn, episode, job=claim.job)
    return claim


def _claim(
    conn: Connection,
    episode: str,
    agent: records.Agent,
    revision: Revision,
    job: str | None,
    *,
    by_owner: bool,
    running: bool = False,
) -> Claim | None:
    return board.claim(
        conn,
        episode=episode,
        agent=agent.name,
        lineage=agent.lineage,
        default_bounty=revision.economy.bounty,
        job_id=job,
        by_owner=by_owner,
        running=running,
    )
