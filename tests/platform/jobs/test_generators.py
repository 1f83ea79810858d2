import asyncio
import sys
from dataclasses import replace

import pytest
from pydantic import ValidationError

from lamarck.jobs import board, generators
from lamarck.jobs.generators import GeneratorFailed, generate, refill
from lamarck.jobs.records import NewJob, Split
from lamarck.jobs.settings import GeneratorSettings, JobsSettings
from lamarck_ledger import flags
from tests.support.database import fund

PRODUCTS = GeneratorSettings(dataset="products", options={"max_terms": 2}, fresh=3, bounty="0.01")
SETTINGS = JobsSettings(generators=(PRODUCTS,))


def prompts(db, split=Split.WORK):
    return [job.preview for job in db.read_sync(board.listing, split=split)]


async def test_the_board_is_topped_up_from_where_the_generator_stopped(db):
    fund(db)
    assert sum(await asyncio.gather(refill(db, SETTINGS), refill(db, SETTINGS))) == 3
    assert await refill(db, SETTINGS) == 0

    claim = await db.write(board.claim, episode="e", agent="a", lineage="a", default_bounty=0)
    left, right = (int(word.strip(".")) for word in claim.task.split() if word[0].isdigit())
    await db.write(board.submit, "e", str(left * right))
    assert (await board.judge(db, "e")).paid == PRODUCTS.bounty

    assert await refill(db, SETTINGS) == 1
    assert prompts(db) == [job.prompt for job in generate(PRODUCTS, 0, 4)]


async def test_neighbouring_seeds_share_no_tasks():
    first, second = (GeneratorSettings(dataset="gcd", seed=seed) for seed in (1, 2))
    made = {job.prompt for generator in (first, second) for job in generate(generator, 0, 20)}
    assert len(made) == 40


async def test_a_sealed_task_is_never_generated_as_work(db):
    [held_out] = generate(PRODUCTS, 0, 1)
    sealed = NewJob(held_out.prompt, held_out.answer, "sealed", Split.SEALED)
    await db.write(board.add, [sealed], bounty=None)
    assert await refill(db, SETTINGS) == 2
    assert held_out.prompt not in prompts(db)


async def test_generators_take_turns_on_the_board(db):
    gcd = GeneratorSettings(dataset="gcd", fresh=2)
    await refill(db, JobsSettings(generators=(PRODUCTS, gcd)))
    assert ["GCD" in prompt for prompt in prompts(db)] == [False, True, False, True, False]


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ({"dataset": "nonsense"}, "cannot make 'nonsense'"),
        ({"dataset": "gcd", "options": {"colour": 1}}, "colour"),
        ({"dataset": "propositional_logic"}, "no single right answer"),
    ],
)
async def test_a_broken_generator_says_why_and_starves_no_other(db, broken, message):
    with pytest.raises(GeneratorFailed, match=message):
        await refill(db, JobsSettings(generators=(broken, PRODUCTS)))
    assert len(prompts(db)) == 3


async def test_a_generator_with_nothing_new_is_flagged_and_left_alone(db, monkeypatch):
    monkeypatch.setattr(generators, "MAX_REPEATS", 100)
    digits = {"max_terms": 2, "max_digits": 1}
    tiny = JobsSettings(generators=({"dataset": "products", "options": digits, "fresh": 1000},))
    added = [await refill(db, tiny) for _ in range(4)]
    assert sum(added) <= 100
    assert [flag.kind for flag in db.read_sync(flags.list_flags)] == ["generator_exhausted"]
    monkeypatch.setitem(sys.modules, "reasoning_gym", None)
    assert await refill(db, tiny) == 0
    with pytest.raises(GeneratorFailed, match="demo extra"):
        await refill(db, SETTINGS)


def test_the_seed_is_not_an_option():
    with pytest.raises(ValidationError, match="generator's seed"):
        GeneratorSettings(dataset="gcd", options={"seed": 1})


async def test_a_generators_held_out_jobs_do_not_count_as_fresh_work(db):
    held_out = [replace(job, split=Split.SEALED) for job in generate(PRODUCTS, 500, PRODUCTS.fresh)]
    await db.write(board.add, held_out, bounty=None)
    assert await refill(db, JobsSettings(generators=(PRODUCTS,))) > 0
