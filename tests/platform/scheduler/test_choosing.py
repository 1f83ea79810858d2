from collections import Counter
from random import Random

from lamarck.population.clades import Node, Tally, drawn, pooled, proven, time_to_expand
from lamarck.scheduler.outage import Outage
from lamarck.scheduler.plateau import WINDOW, Plateau


def test_a_clade_pools_every_descendant_at_any_depth():
    line = [Node(str(n), str(n - 1) if n else None, Tally(1, 2, 3)) for n in range(5000)]
    clades = pooled([*line, Node("cousin", "0", Tally(0, 7)), Node("stranger", None, Tally(9, 9))])
    assert clades["0"] == Tally(5000, 10_007, 15_000)
    assert clades["4998"] == Tally(2, 4, 6)
    assert clades["stranger"] == Tally(9, 9)


def test_draws_find_the_one_good_agent_among_eight_and_then_stay_with_it():
    late = Counter()
    for seed in range(30):
        random = Random(seed)
        rates = {f"weak-{n}": 0.05 for n in range(7)} | {"good": 0.5}
        tallies = dict.fromkeys(rates, Tally())
        for episode in range(100):
            name = next(iter(drawn(tallies, random)))
            tallies[name] += Tally(random.random() < rates[name], 1)
            late[name] += episode >= 50
    assert late["good"] > 0.85 * late.total()


def test_a_long_record_beats_luck_and_cost_decides_only_between_equals():
    assert proven({"lucky": Tally(2, 2), "steady": Tally(40, 50)}) == ["steady", "lucky"]
    assert proven({"dear": Tally(8, 10, 900), "cheap": Tally(8, 10, 100)}) == ["cheap", "dear"]
    assert proven({"idle": Tally(0, 10, 0), "dear": Tally(1, 10, 10**12)}) == ["dear", "idle"]


def test_births_come_ever_more_rarely():
    first = [next(n for n in range(999) if time_to_expand(n, nodes)) for nodes in (1, 3, 10, 24)]
    assert first == [1, 7, 47, 200]


def jobs_until_a_plateau(job):
    plateau = Plateau()
    for number in range(1, 600):
        plateau.add(job(number))
        if plateau.reached(100):
            return number
    return None


def test_a_plateau_is_neither_better_nor_cheaper():
    assert jobs_until_a_plateau(lambda n: Tally(n % 2, 1, 100)) == WINDOW + 100
    assert jobs_until_a_plateau(lambda n: Tally(n % 10 < n // 60, 1, 100)) is None
    assert jobs_until_a_plateau(lambda n: Tally(1, 1, int(10**6 * 0.99**n))) is None
    assert jobs_until_a_plateau(lambda n: Tally(0, 1, int(10**6 * 0.99**n))) == WINDOW + 100


def test_waits_for_a_provider_double_up_to_five_minutes(clock):
    clock.set(1000)
    outage, waits = Outage(clock), []
    for _ in range(11):
        started = clock()
        clock.advance(1)
        outage.failed(started)
        outage.failed(started)
        waits.append(outage.seconds_left)
        clock.advance(outage.seconds_left)
    assert waits == [0, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    outage.worked()
    assert not outage.is_on
