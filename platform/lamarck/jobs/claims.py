"""Who may try which job, and the escrow that backs its bounty."""

from collections.abc import Collection

from sqlalchemy import (
    ColumnElement,
    Connection,
    exists,
    false,
    func,
    insert,
    select,
    update,
)

from lamarck.jobs import catalogue, changes
from lamarck.jobs.records import BACKLOG, MAX_ANSWER_CHARS, Claim, Offer, Split, Status, Submission
from lamarck.jobs.tables import AnyRow, job_attempts, jobs
from lamarck_ledger import events
from lamarck_ledger.db import now
from lamarck_ledger.errors import Conflict, LamarckError, NotFound
from lamarck_ledger.money.accounts import ESCROW, TREASURY, available
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer
from lamarck_ledger.sql import storable

_ON_THE_BOARD = (jobs.c.split == Split.WORK) & (jobs.c.status == Status.OPEN)
_CLAIMS = select(
    job_attempts.c.episode,
    job_attempts.c.agent,
    job_attempts.c.job,
    jobs.c.prompt,
    job_attempts.c.bounty,
    jobs.c.has_files,
).join_from(job_attempts, jobs)


class AnswerTooLong(LamarckError):
    """The submission was not taken, so the episode may hand in a shorter one."""


def offers(conn: Connection, agent: str, default_bounty: int, limit: int) -> list[Offer]:
    """What this agent could claim in the middle of an episode, least claimed first."""
    return _offers(conn, agent, default_bounty, limit, running=True)


def claimable(conn: Connection, agent: str, default_bounty: int, limit: int) -> int:
    """How many jobs the start of a wake could give this agent, up to the limit."""
    return len(_offers(conn, agent, default_bounty, limit))


def next_needs_files(conn: Connection, agent: str, default_bounty: int) -> bool:
    """Whether the agent's next job is one that only the start of a wake can give it."""
    first = _offers(conn, agent, default_bounty, 1)
    return bool(first) and catalogue.get(conn, first[0].id).kit is not None


def has_paid_work(
    conn: Connection, default_bounty: int, agents: Collection[str] | None = None
) -> bool:
    """Whether a newcomer, or else any of `agents`, could claim a job that pays."""
    funds = available(conn, TREASURY)
    if not _any_priced_within(conn, default_bounty, 1, funds):
        return False
    paid = _bounty(default_bounty).between(1, funds)
    return agents is None or any(_any(conn, paid & ~_tried_by(agent)) for agent in agents)


def claim(
    conn: Connection,
    *,
    episode: str,
    agent: str,
    lineage: str,
    default_bounty: int,
    job_id: str | None = None,
    by_owner: bool = False,
    running: bool = False,
) -> Claim | None:
    """Take the job, or the first on offer, and escrow its bounty. A repeat gives the same Claim.

    None means not on offer, whatever the reason: an agent cannot tell a sealed job from no job.
    The owner may name any work job. Where it is not on offer, it runs for no bounty.
    An episode that is already `running` cannot be given a job's files or dependencies.
    """
    if earlier := claim_of(conn, episode):
        if job_id not in (None, earlier.job):
            raise Conflict(f"An episode takes one job, and this one has {earlier.job}.")
        return earlier

    offer = next(iter(_offers(conn, agent, default_bounty, 1, job_id, running)), None)
    if offer and _reserve(conn, offer.id):
        job, bounty, holds_job = offer.id, offer.bounty, True
    elif by_owner and job_id is not None:
        job, bounty, holds_job = _work_job(conn, job_id), 0, False
    else:
        return None

    if bounty:
        transfer(
            conn,
            key=f"escrow:{episode}",
            kind=Kind.ESCROW,
            source=TREASURY,
            target=ESCROW,
            amount=bounty,
            agent=agent,
            lineage=lineage,
            memo=job,
        )
    conn.execute(
        insert(job_attempts).values(
            episode=episode,
            job=job,
            agent=agent,
            lineage=lineage,
            holds_job=holds_job,
            bounty=bounty,
            claimed_at=now(conn),
        )
    )
    events.record(
        conn,
        "job.claimed",
        actor="owner" if by_owner else "agent",
        agent=agent,
        run=episode,
        facts={"job": job, "bounty": bounty},
    )
    return claim_of(conn, episode)


def submit(conn: Connection, episode: str, answer: str) -> None:
    """Keep the episode's one answer. It is judged when the episode has ended."""
    attempt = attempt_of(conn, episode)
    if attempt is None:
        raise NotFound("This episode has no job. Claim one before handing in an answer.")
    if attempt.answer is not None or attempt.closed_at is not None:
        raise Conflict("This episode has already handed in its job.")
    if len(answer) > MAX_ANSWER_CHARS:
        raise AnswerTooLong(f"An answer is at most {MAX_ANSWER_CHARS:,} characters.")
    stored = storable(answer, MAX_ANSWER_CHARS)
    conn.execute(update(job_attempts).filter_by(episode=episode).values(answer=stored))


def hand_in(conn: Connection, episode: str, submission: Submission | None) -> None:
    """For a job whose submission is a diff: it takes the place of whatever was posted."""
    values = {
        "answer": submission and storable(submission.text, MAX_ANSWER_CHARS),
        "changes": submission and changes.to_text(submission.changes),
    }
    conn.execute(update(job_attempts).filter_by(episode=episode, closed_at=None).values(values))


def mark_blocked(conn: Connection, episode: str, why: str) -> None:
    attempt = attempt_of(conn, episode)
    if attempt is None or not catalogue.get(conn, attempt.job).source.startswith(BACKLOG):
        raise Conflict("Only a backlog's item can be marked blocked.")
    conn.execute(
        update(job_attempts).filter_by(episode=episode, closed_at=None).values(blocked=why)
    )


def submission_of(attempt: AnyRow) -> Submission:
    changed = changes.from_text(attempt.changes or "{}")
    return Submission(attempt.answer or "", changed, attempt.episode)


def claim_of(conn: Connection, episode: str) -> Claim | None:
    row = conn.execute(_CLAIMS.where(job_attempts.c.episode == episode)).first()
    return Claim(*row) if row else None


def open_claims(conn: Connection) -> list[Claim]:
    """Claims not yet judged. After a crash, each needs `judge` to free its job and escrow."""
    rows = conn.execute(_CLAIMS.where(job_attempts.c.closed_at.is_(None)))
    return [Claim(*row) for row in rows]


def attempt_of(conn: Connection, episode: str) -> AnyRow | None:
    return conn.execute(select(job_attempts).filter_by(episode=episode)).first()


def _offers(
    conn: Connection,
    agent: str,
    default_bounty: int,
    limit: int,
    job_id: str | None = None,
    running: bool = False,
) -> list[Offer]:
    funds = available(conn, TREASURY)
    if not _any_priced_within(conn, default_bounty, 0, funds):
        return []
    bounty = _bounty(default_bounty)
    query = select(jobs.c.id, bounty, catalogue.PREVIEW)
    query = query.where(_ON_THE_BOARD, bounty <= funds, ~_tried_by(agent))
    if running:
        query = query.where(jobs.c.kit.is_(None))
    if job_id is not None:
        query = query.where(catalogue.has_id(job_id))
    rows = conn.execute(query.order_by(jobs.c.claims, jobs.c.number).limit(limit))
    return [Offer(*row) for row in rows]


def _any_priced_within(conn: Connection, default_bounty: int, least: int, most: int) -> bool:
    """Two index look-ups, so that an empty treasury does not cost a walk of the whole board."""
    if least <= default_bounty <= most and _any(conn, jobs.c.bounty.is_(None)):
        return True
    return _any(conn, jobs.c.bounty.between(least, most))


def _any(conn: Connection, condition: ColumnElement[bool]) -> bool:
    return conn.scalar(select(jobs.c.number).where(_ON_THE_BOARD, condition).limit(1)) is not None


def _bounty(default_bounty: int) -> ColumnElement[int]:
    return func.coalesce(jobs.c.bounty, default_bounty)


def _tried_by(agent: str) -> ColumnElement[bool]:
    # An unpaid run counts as well: its verdict would otherwise be a free guess.
    attempt = job_attempts.c
    not_excused = attempt.closed_at.is_(None) | attempt.passed.is_not(None)
    own = exists().where(attempt.agent == agent, attempt.job == jobs.c.id, not_excused)
    other = jobs.alias()
    others = exists().where(attempt.agent == agent, attempt.job == other.c.id)
    # The same question under another id would be a second guess.
    twin = others.where(other.c.wording == jobs.c.wording, attempt.passed == false())
    # A later commit's files hold this one's fix, and its tests.
    later = others.where(other.c.source == jobs.c.source, other.c.position > jobs.c.position)
    return own | (jobs.c.kit.is_(None) & twin) | (jobs.c.position.is_not(None) & later)


def _reserve(conn: Connection, job_id: str) -> bool:
    still_open = update(jobs).where(jobs.c.id == job_id, jobs.c.status == Status.OPEN)
    taken = conn.execute(still_open.values(status=Status.CLAIMED, claims=jobs.c.claims + 1))
    return taken.rowcount == 1


def _work_job(conn: Connection, job_id: str) -> str:
    job = catalogue.get(conn, job_id)
    if job.split is not Split.WORK:
        raise Conflict(
            f"Job {job.id} is in the {job.split} split, which agents never see. "
            "Choose a work job from `lamarck jobs ls`."
        )
    if job.status is Status.QUARANTINED:
        raise Conflict(f"Job {job.id} is quarantined. {job.quarantine}")
    if job.status is Status.WITHDRAWN:
        raise Conflict(f"Job {job.id} is withdrawn. `lamarck jobs backlog` says what is next.")
    return job.id
