import json
import random

import pytest

from lamarck.jobs import board, splits
from lamarck.jobs.records import Split
from lamarck.jobs.sources import read_jobs


def add(db, pairs, **more):
    rows = (
        {"id": f"{prompt}-{test}", "prompt": prompt, "entry_point": "f", "answer": "x"}
        | {"test": f"assert f({test})"}
        | more
        for prompt, test in pairs
    )
    return db.write_sync(
        board.add, read_jobs("\n".join(map(json.dumps, rows)).encode(), "a.jsonl").jobs, bounty=None
    )


@pytest.mark.parametrize("seed", range(3))
def test_jobs_that_share_a_prompt_or_tests_never_straddle_splits(db, seed):
    chance = random.Random(seed)
    for _ in range(3):
        add(
            db,
            [
                (chance.choice("pP") + str(chance.randrange(150)), chance.randrange(150))
                for _ in range(40)
            ],
        )
    listed = db.read_sync(board.listing)
    assert {job.split for job in listed} == set(Split)
    split_of = {}
    for job in listed:
        for key in job.id.lower().split("-"):
            assert split_of.setdefault(key, job.split) == job.split


def test_a_job_that_would_join_two_splits_is_rejected(db):
    add(db, [("a", 1)], split="work")
    add(db, [("b", 2)], split="sealed")
    assert "different splits" in add(db, [("a", 2)]).rejected[0].reason
    assert add(db, [("c", 2)]).added == 1
    assert db.read_sync(board.get, "c-2").fingerprint == db.read_sync(board.get, "b-2").fingerprint


def test_no_commit_is_in_a_more_open_split_than_an_earlier_one():
    commits, known = [f"c{n}" for n in range(100)], {}
    for first, last in [(40, 45), (40, 70), (10, 75), (0, 100)]:
        found = splits.by_age(commits[first:last], known)
        assert known.items() <= found.items()
        ranks = [list(Split).index(split) for split in found.values()]
        assert ranks == sorted(ranks)
        known = found
    assert set(known.values()) == set(Split)
