import random
from collections import Counter

import pytest

from lamarck.jobs import board
from lamarck.jobs.records import MAX_PROMPT_CHARS, NewJob, Split, Status
from lamarck.jobs.splits import divide, fingerprint


def numbered(count):
    return [NewJob(f"What is {n} + 1?", str(n + 1), line=n + 1) for n in range(count)]


def add(db, jobs):
    return db.write_sync(board.add, jobs, bounty=None)


def splits(db):
    return {job.id: job.split for job in db.read_sync(board.listing)}


@pytest.mark.parametrize(
    ("count", "shares"), [(19, [19, 0, 0]), (20, [12, 4, 4]), (1000, [600, 200, 200])]
)
def test_a_file_of_twenty_or_more_is_divided(db, count, shares):
    assert add(db, numbered(count)).added == count
    counts = db.read_sync(board.counts)
    assert [counts.get((split, Status.OPEN), 0) for split in Split] == shares


def test_the_division_ignores_the_order_of_rows():
    prints = [fingerprint(job.prompt) for job in numbered(50)]
    assert divide(prints) == divide(prints[::-1])


def test_a_file_added_again_adds_only_what_is_new_and_moves_nothing(db):
    add(db, numbered(25))
    before = splits(db)
    again = add(db, numbered(25))
    assert (again.added, again.rejected, again.repeated) == (0, [], 25)
    assert add(db, numbered(60)).added == 35
    assert before.items() <= splits(db).items()


def test_a_stated_split_is_kept_and_draws_its_unsplit_twin(db):
    add(db, [NewJob("what  is 2+2?", "4", "twin"), NewJob("What is 2 + 2?", "4", "s", Split.GATE)])
    assert splits(db) == {"twin": Split.GATE, "s": Split.GATE}


def test_a_twin_in_another_split_is_rejected(db):
    add(db, [NewJob("Name it", "x", "first", Split.SEALED)])
    twins = [NewJob("NAME IT", "x", split.value, split, line=7) for split in Split]
    result = add(db, twins)
    assert [(each.line, "sealed split" in each.reason) for each in result.rejected] == [
        (7, True)
    ] * 2
    assert splits(db) == {"first": Split.SEALED, "sealed": Split.SEALED}


@pytest.mark.parametrize("seed", range(5))
def test_twins_never_straddle_splits(db, seed):
    chance = random.Random(seed)
    spellings, stated = ["Task {}", "TASK  {}", "ｔａｓｋ\n{}"], [None] * 9 + list(Split)
    for file in range(4):
        tasks = [chance.randrange(80) for _ in range(40)]
        jobs = [
            NewJob(
                chance.choice(spellings).format(n), "x", f"{n}/{file}/{row}", chance.choice(stated)
            )
            for row, n in enumerate(tasks)
        ]
        add(db, jobs)
    homes = {(id.split("/")[0], split) for id, split in splits(db).items()}
    assert max(Counter(task for task, _ in homes).values()) == 1
    assert {split for _, split in homes} == set(Split)


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (NewJob("other", "1", "taken"), "already has the id"),
        (NewJob("plain", "2"), "another answer"),
        (NewJob("p", " "), "answer is empty"),
        (NewJob("p" * (MAX_PROMPT_CHARS + 1), "1"), "longer than"),
        (NewJob("p\0", "1"), "NUL"),
        (NewJob("p", "\ud800"), "surrogate"),
        (NewJob("p", "1", "red\x1b[31m"), "printable"),
    ],
)
def test_a_bad_job_is_named_and_the_rest_are_added(db, job, reason):
    result = add(db, [NewJob("named", "1", "taken"), NewJob("plain", "1"), job])
    assert result.added == 2
    assert [reason in each.reason for each in result.rejected] == [True]


def test_listing_pages_and_filters(db):
    add(db, numbered(20))
    everything = db.read_sync(board.listing)
    assert db.read_sync(board.listing, after=everything[4].id, limit=3) == everything[5:8]
    assert len(db.read_sync(board.listing, split=Split.GATE, status=Status.OPEN)) == 4


def test_a_job_with_no_id_is_known_by_its_text(db):
    add(db, [NewJob("Name it", "x", "named")])
    result = add(db, [NewJob("Name it", "x"), NewJob("Name that", "x")])
    assert (result.added, result.repeated) == (1, 1)
