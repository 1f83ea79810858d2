import asyncio
import random
from dataclasses import replace

import pytest
from sqlalchemy import update

from lamarck.jobs import board
from lamarck.jobs.claims import AnswerTooLong
from lamarck.jobs.guesses import MAX_WRONG_ANSWERS
from lamarck.jobs.records import MAX_ANSWER_CHARS, NewJob, Split, Status
from lamarck.jobs.tables import jobs
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_nanos
from lamarck_ledger.errors import Conflict, NotFound
from lamarck_ledger.money.accounts import ESCROW, TREASURY, available, wallet
from tests.support.database import fund

BOUNTY = to_nanos("1")


def add(db, *ids, split=Split.WORK, bounty=None):
    new = [NewJob(f"Task {id}", f"secret-{id}", id, split) for id in ids]
    assert db.write_sync(board.add, new, bounty=bounty).added == len(ids)


def claim(db, episode, agent, job=None, by_owner=False):
    who = {"episode": episode, "agent": agent, "lineage": agent}
    return db.write_sync(board.claim, **who, default_bounty=BOUNTY, job_id=job, by_owner=by_owner)


async def attempt(db, episode, agent, answer, job=None, by_owner=False, excused=False):
    assert claim(db, episode, agent, job, by_owner)
    if answer is not None:
        await db.write(board.submit, episode, answer)
    return await board.judge(db, episode, excused=excused)


def offered(db, agent):
    return [offer.id for offer in db.read_sync(board.offers, agent, BOUNTY, 100)]


def dollars(db, *accounts):
    return [db.read_sync(available, account) / BOUNTY for account in accounts]


@pytest.fixture
def db(db):
    fund(db, "10")
    add(db, "a")
    return db


async def test_a_bounty_is_escrowed_at_claim_and_paid_once(db):
    taken = claim(db, "e1", "ada")
    assert (taken.job, taken.task, taken.bounty) == ("a", "Task a", BOUNTY)
    assert claim(db, "e1", "ada") == taken
    assert dollars(db, TREASURY, ESCROW) == [9, 1]

    await db.write(board.submit, "e1", " secret-a\n")
    verdicts = await asyncio.gather(*(board.judge(db, "e1") for _ in range(3)))
    assert {(verdict.passed, verdict.paid) for verdict in verdicts} == {(True, BOUNTY)}
    assert dollars(db, TREASURY, ESCROW, wallet("ada")) == [9, 0, 1]
    assert len(db.read_sync(events.after, 0, limit=9, kinds=["job.passed"])) == 1
    assert claim(db, "e2", "bo", "a") is None


@pytest.mark.parametrize("answer", ["", "SECRET-A", "secret-a.", "It is secret-a", "\0\ud800"])
async def test_only_the_exact_answer_is_paid(db, answer):
    verdict = await attempt(db, "e1", "ada", answer)
    assert (verdict.passed, verdict.paid) == (False, 0)
    assert dollars(db, TREASURY, ESCROW, wallet("ada")) == [10, 0, 0]


async def test_nothing_that_an_agent_can_read_holds_the_answer(db):
    seen = [db.read_sync(board.offers, "ada", BOUNTY, 9), claim(db, "e1", "ada")]
    seen += [await attempt(db, "e1", "ada", "no"), db.read_sync(events.after, 0, limit=99)]
    assert "Task a" in repr(seen)
    assert "secret" not in repr(seen)


@pytest.mark.parametrize("split", [Split.GATE, Split.SEALED])
def test_only_work_jobs_are_within_reach(db, split):
    add(db, "hidden", split=split)
    assert offered(db, "ada") == ["a"]
    for job in ("hidden", "absent", "\0\ud800", ""):
        assert claim(db, "e1", "ada", job) is None
    with pytest.raises(Conflict, match=f"{split} split"):
        claim(db, "e1", "ada", "hidden", by_owner=True)
    with pytest.raises(NotFound):
        claim(db, "e1", "ada", "absent", by_owner=True)
    assert claim(db, "e1", "ada", "a")


async def test_one_episode_holds_a_job_and_an_episode_holds_one_job(db):
    common = {"lineage": "l", "default_bounty": BOUNTY}
    racing = (db.write(board.claim, episode=f"e{n}", agent=f"a{n}", **common) for n in range(20))
    [winner] = filter(None, await asyncio.gather(*racing))
    add(db, "b")
    with pytest.raises(Conflict, match="one job"):
        claim(db, winner.episode, winner.agent, "b")


def test_an_episode_hands_in_once(db):
    with pytest.raises(NotFound):
        db.write_sync(board.submit, "e1", "x")
    claim(db, "e1", "ada")
    with pytest.raises(AnswerTooLong):
        db.write_sync(board.submit, "e1", "x" * (MAX_ANSWER_CHARS + 1))
    db.write_sync(board.submit, "e1", "")
    with pytest.raises(Conflict):
        db.write_sync(board.submit, "e1", "secret-a")


async def test_a_failed_job_returns_for_others_behind_untried_ones(db):
    add(db, "b")
    await attempt(db, "e1", "ada", "no")
    assert offered(db, "ada") == ["b"]
    assert claim(db, "e2", "ada", "a") is None
    assert offered(db, "bo") == ["b", "a"]
    assert (await attempt(db, "e3", "bo", "secret-a", "a")).paid == BOUNTY


async def test_a_job_retires_after_a_bounded_number_of_guesses(db):
    for n in range(MAX_WRONG_ANSWERS):
        await attempt(db, f"e{n}", f"agent{n}", str(n))
    assert db.read_sync(board.get, "a").status is Status.RETIRED
    assert offered(db, "new") == []


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        (["No"], Status.RETIRED),
        (["(C)"], Status.RETIRED),
        (["spam", "ham", "ham", "spam"], Status.RETIRED),
        (["Lima", "Oslo", "Rome", "Lima"], Status.OPEN),
    ],
)
async def test_a_choice_among_few_answers_cannot_be_won_by_elimination(db, answers, status):
    new = [NewJob(f"Q{n}", answer, f"q{n}", source="quiz") for n, answer in enumerate(answers)]
    await db.write(board.add, new, bounty=None)
    await attempt(db, "e1", "ada", "a wrong one", "q0")
    assert db.read_sync(board.get, "q0").status is status
    await attempt(db, "e2", "ada-2", answers[0], "q0", by_owner=True)
    assert dollars(db, wallet("ada-2")) == [int(status is Status.OPEN)]


async def test_the_same_question_under_another_id_is_no_second_guess(db):
    await db.write(board.add, [NewJob("task A", "secret-a", "again")], bounty=None)
    await attempt(db, "e1", "ada", "wrong", "a")
    assert (offered(db, "ada"), offered(db, "bob")) == ([], ["again", "a"])


async def test_silence_costs_the_agent_its_attempt_but_not_others_theirs(db):
    for n in range(MAX_WRONG_ANSWERS + 1):
        assert not (await attempt(db, f"e{n}", f"agent{n}", None)).passed
    assert offered(db, "agent0") == []
    assert offered(db, "new") == ["a"]
    with pytest.raises(Conflict):
        await db.write(board.submit, "e0", "secret-a")


async def test_an_excuse_restores_the_attempt_unless_it_was_answered(db):
    assert await attempt(db, "e1", "ada", None, excused=True) is None
    assert db.read_sync(board.scores) == {}
    assert dollars(db, TREASURY, ESCROW) == [10, 0]
    assert not (await attempt(db, "e2", "ada", "no", excused=True)).passed
    assert offered(db, "ada") == []


def test_a_job_is_offered_only_while_the_treasury_covers_it(db):
    add(db, "dear", bounty=to_nanos("9.50"))
    add(db, "unpaid", bounty=0)
    assert offered(db, "ada") == ["a", "dear", "unpaid"]
    assert db.read_sync(board.has_paid_work, BOUNTY)
    claim(db, "e1", "bo", "dear")
    assert offered(db, "ada") == ["unpaid"]
    assert claim(db, "e2", "ada", "a") is None
    assert not db.read_sync(board.has_paid_work, BOUNTY)


async def test_work_that_everyone_has_tried_is_not_paid_work(db):
    await attempt(db, "e1", "ada", "no")
    assert not db.read_sync(board.has_paid_work, BOUNTY, ["ada"])
    assert db.read_sync(board.has_paid_work, BOUNTY, ["ada", "bo"])


async def test_the_owner_runs_any_work_job_but_pays_only_within_the_rules(db):
    add(db, "dear", bounty=to_nanos("11"))
    await attempt(db, "e0", "ada", "no", "a", by_owner=True)
    runs = [("ada", "a"), ("bo", "a"), ("cy", "a"), ("ada", "dear")]
    verdicts = [
        await attempt(db, f"run{n}", agent, f"secret-{job}", job, by_owner=True)
        for n, (agent, job) in enumerate(runs)
    ]
    assert all(verdict.passed for verdict in verdicts)
    assert [verdict.paid for verdict in verdicts] == [0, BOUNTY, 0, 0]
    fund(db, "100")
    assert (offered(db, "ada"), offered(db, "bo")) == ([], ["dear"])


async def test_an_owners_unpaid_run_leaves_anothers_claim_alone(db):
    claim(db, "e1", "ada")
    await attempt(db, "e2", "bo", "no", "a", by_owner=True)
    assert db.read_sync(board.get, "a").status is Status.CLAIMED
    assert dollars(db, ESCROW) == [1]


async def test_claims_left_open_are_judged_after_a_restart(db, database_url, tmp_path):
    add(db, "b")
    claim(db, "e1", "ada", "a")
    claim(db, "e2", "bo", "b")
    await db.write(board.submit, "e1", "secret-a")
    db.close()
    reopened = Database(database_url, tmp_path / "keys")
    try:
        for left in await reopened.read(board.open_claims):
            await board.judge(reopened, left.episode, excused=True)
        assert dollars(reopened, ESCROW, wallet("ada")) == [0, 1]
        assert offered(reopened, "bo") == ["b"]
        assert await reopened.read(board.open_claims) == []
    finally:
        reopened.close()


async def test_a_failing_checker_is_a_flag_and_not_a_verdict(db):
    await db.write(
        lambda conn: conn.execute(update(jobs).values(spec='{"kind": "numeric"}', checker="gone"))
    )
    assert await attempt(db, "e1", "ada", "secret-a") is None
    assert [flag.kind for flag in db.read_sync(flags.list_flags)] == ["checker_failed"]
    assert dollars(db, TREASURY, ESCROW) == [10, 0]


async def test_the_dead_are_not_paid_and_their_answers_are_erased(db):
    add(db, "b")
    earlier = await attempt(db, "e1", "ada", "private words", "b")
    claim(db, "e2", "ada", "a")
    await db.write(board.submit, "e2", "secret-a")
    await db.write(board.forget, "ada")
    assert await board.judge(db, "e2") is None
    assert dollars(db, ESCROW, wallet("ada")) == [0, 0]
    assert db.read_sync(board.attempts, "ada", limit=9) == [replace(earlier, answer="")]


async def test_verdicts_are_delivered_once_and_kept(db):
    add(db, "b")
    right, wrong = await attempt(db, "e1", "ada", "secret-a"), await attempt(db, "e2", "ada", "no")
    assert db.read_sync(board.undelivered_verdicts, "bo") == []
    assert db.read_sync(board.undelivered_verdicts, "ada") == [right, wrong]
    await db.write(board.mark_delivered, ["e1"])
    assert db.read_sync(board.undelivered_verdicts, "ada") == [wrong]
    assert db.read_sync(board.attempts, "ada", limit=9) == [wrong, right]
    assert db.read_sync(board.attempts, "ada", passed=True, limit=9) == [right]
    assert db.read_sync(board.scores) == {"ada": (1, 2)}


@pytest.mark.parametrize("seed", range(4))
async def test_any_interleaving_pays_each_job_at_most_once(db, seed):
    chance, ids = random.Random(seed), list("abcdefghijkl")
    add(db, *ids[1:])
    running, seen, paid = [], set(), {}
    for step in range(200):
        agent, by_owner = f"agent{chance.randrange(8)}", chance.random() < 0.2
        if taken := claim(db, f"e{step}", agent, chance.choice(ids), by_owner):
            assert not taken.bounty or (agent, taken.job) not in seen
            running.append(taken)
        if running and chance.random() < 0.5:
            ended = running.pop(chance.randrange(len(running)))
            if answer := chance.choice([None, "no", "no", f"secret-{ended.job}"]):
                await db.write(board.submit, ended.episode, answer)
            if verdict := await board.judge(db, ended.episode, excused=chance.random() < 0.3):
                seen.add((ended.agent, ended.job))
                paid[ended.job] = paid.get(ended.job, 0) + verdict.paid
        assert db.read_sync(available, ESCROW) == sum(each.bounty for each in running)
    assert max(paid.values()) == BOUNTY
    wallets = [wallet(f"agent{n}") for n in range(8)]
    assert sum(dollars(db, *wallets)) * BOUNTY == sum(paid.values())


def test_a_wake_does_no_more_work_on_a_large_board(db):
    def wake(conn, name):
        """Counts SQLite's own steps, which do not depend on the machine's load."""
        steps, driver = [], conn.connection.driver_connection
        driver.set_progress_handler(lambda: steps.append(1), 10)
        who = {"episode": name, "agent": name, "lineage": name}
        assert board.offers(conn, name, BOUNTY, 20)
        assert not board.offers(conn, name, 99 * BOUNTY, 20)
        assert board.has_paid_work(conn, BOUNTY, [name])
        assert not board.has_paid_work(conn, 99 * BOUNTY)
        assert board.claim(conn, **who, default_bounty=BOUNTY, job_id=name)
        assert board.claim(conn, **who | {"episode": f"{name}-2"}, default_bounty=BOUNTY)
        board.open_claims(conn)
        board.undelivered_verdicts(conn, name)
        driver.set_progress_handler(None, 0)
        return len(steps)

    add(db, *(f"small{n}" for n in range(50)))
    small = db.write_sync(wake, "small49")
    add(db, *(f"large{n}" for n in range(10_000)))
    assert db.write_sync(wake, "large9999") < 2 * small
