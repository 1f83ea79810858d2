"""Seeded simulations through the real gate code."""

from random import Random

import pytest

from benchmarks.gates import NOISIEST, QUIET, SETTINGS, false_promotions, verdicts
from lamarck.gates.bench import TaskRun
from lamarck.gates.contest import Referee
from lamarck.gates.evidence import Claim, Comparison, Score, Standing
from lamarck.gates.power import difference, smallest_provable_gain
from lamarck.gates.sequential import Decision, PairedTest


async def test_a_verdict_takes_under_half_the_runs_of_a_fixed_size_test():
    found = await verdicts(QUIET, 300, 400)

    assert found.false_accepts <= 0.05
    assert found.power >= 0.85
    assert found.fixed_pairs >= 2 * found.pairs


@pytest.mark.slow
async def test_noisy_outcomes_keep_most_of_the_power():
    found = await verdicts(NOISIEST, 300, 400)

    assert found.power >= 0.8
    assert found.fixed_pairs >= 2 * found.pairs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tasks", "options"), [(100, {}), (100, {"tuned": True}), (20, {"joined": True})]
)
async def test_at_most_one_search_in_twenty_promotes_an_equal(tasks, options):
    assert await false_promotions(tasks, 0.2, 300, **options) <= 0.05


def chance_of_proof(test_of, tasks, chances):
    """Exact: every sequence of outcomes is walked."""

    def walk(outcomes, chance):
        test = test_of(tasks)
        for outcome in outcomes:
            test.add(outcome)
        if test.finished:
            return chance * (test.decision is Decision.PROVEN)
        return sum(walk([*outcomes, d], chance * p) for d, p in chances.items() if p)

    return walk([], 1)


@pytest.mark.parametrize("discordant", [0.2, 0.6, 1])
@pytest.mark.parametrize("bar", [0, -0.2])
def test_a_candidate_exactly_at_the_bar_is_proven_at_most_alpha_of_the_time(discordant, bar):
    chances = {1: (discordant + bar) / 2, -1: (discordant - bar) / 2, 0: 1 - discordant}

    assert chance_of_proof(lambda n: PairedTest(n, 0.2, 0.15, bar=bar), 9, chances) <= 0.2


def test_no_verdict_comes_before_the_minimum_and_ties_end_the_test():
    winning, tied = PairedTest(100, 0.5, 0.15, minimum=10), PairedTest(300, 0.05, 0.15)
    for test, outcome in ((winning, 1), (tied, 0)):
        while not test.finished:
            test.add(outcome)

    assert (winning.decision, winning.seen) == (Decision.PROVEN, 10)
    assert tied.decision is Decision.REFUTED
    assert tied.seen < 30


def judged_cheaper(gain, cost_of):
    random, referee, pairs = Random(3), Referee(Claim.CHEAPER, 300, 0.05, SETTINGS), []
    while not referee.finished:
        lead = difference(random, gain, 0.05 + abs(gain))
        pairs.append(
            (TaskRun("", lead >= 0, cost_of(len(pairs)), ""), TaskRun("", lead <= 0, 100, ""))
        )
        referee.add(*pairs[-1])
    return referee.finding(Comparison.of(pairs))


def test_cheaper_needs_both_a_real_saving_and_no_real_loss():
    assert judged_cheaper(0, lambda n: 50)[0] is Standing.PASSED
    assert judged_cheaper(-0.3, lambda n: 50) == (Standing.FAILED, "Worse")
    assert judged_cheaper(0, lambda n: 100) == (Standing.FAILED, "Not cheaper")
    assert judged_cheaper(0, lambda n: 50 if n % 10 else 5000) == (Standing.FAILED, "Not cheaper")


def test_more_tasks_prove_smaller_gains():
    gains = [smallest_provable_gain(tasks, 0.05, SETTINGS) for tasks in (9, 20, 60, 300)]

    assert gains[0] is None
    assert gains[1] > gains[2] > gains[3] >= 0.1


def test_the_interval_is_wilsons():
    assert Score(passed=81, tasks=263, cost=0).interval == (0.2553, 0.3662)
    assert Score(passed=0, tasks=20, cost=0).interval == (0, 0.1611)
