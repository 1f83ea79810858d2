import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.population.culls.anubis import read_reply
from lamarck.population.culls.fitness import Figures
from lamarck.population.culls.selection import Ground, select
from lamarck.population.settings import PopulationSettings

LEAST = 10


def agent(name, fitness, **changes):
    usual = {"suspended": False, "protected": False, "balance": 100, "age": 9, "spared_for": 0}
    totals = {"earned": max(0, fitness), "spent": 0, "rent": 0, "episodes": 1, "rounds": 1}
    return Figures(name, name, fitness=fitness, **usual | totals | changes)


def condemned(field, sentenced=(), **population):
    chosen = select(field, PopulationSettings(**population), LEAST, sentenced)
    return [each.figures.name for each in chosen.condemned]


def test_the_worst_quarter_goes():
    field = [agent(str(number), 2 - number) for number in range(8)]
    assert condemned(field) == ["6", "7"]
    assert select(field, PopulationSettings(), LEAST).line == -4


def test_those_who_pay_their_way_go_only_from_a_full_colony():
    field = [agent(name, 9 - number) for number, name in enumerate("abcd")]
    assert condemned(field) == []
    assert condemned(field, max_alive=4) == ["d"]


def test_a_standing_colony_keeps_all_who_pay_their_way_unless_told_to_make_room():
    field = [agent(name, 9 - number) for number, name in enumerate("abcd")]
    full = {"max_alive": 4, "preset": "standing"}
    assert condemned(field, **full) == []
    assert condemned(field, **full, culls={"make_room": True}) == ["d"]
    assert condemned([*field[:3], agent("d", -1)], **full) == ["d"]


@pytest.mark.parametrize(
    "shelter", [{"protected": True}, {"suspended": True}, {"age": 2.9}, {"spared_for": 0.1}]
)
def test_a_shelter_holds_even_for_the_broke(shelter):
    others = [agent("a", 5), agent("b", 4)]
    assert condemned([*others, agent("c", -1, balance=0)]) == ["c"]
    assert condemned([*others, agent("c", -1, balance=0, **shelter)]) == []


def test_the_floor_counts_those_already_condemned():
    field = [agent(name, -number) for number, name in enumerate("abc")]
    assert condemned(field) == ["c"]
    assert condemned(field, sentenced={"c"}) == []


figures = st.fixed_dictionaries(
    {
        "fitness": st.integers(-5, 5),
        "balance": st.sampled_from([0, 100, 100, 100]),
        "age": st.sampled_from([0, 9, 9]),
        "protected": st.sampled_from([True, False, False, False]),
    }
)


@settings(derandomize=True, deadline=None)
@given(st.lists(figures, max_size=30), st.floats(0, 1), st.integers(0, 8), st.integers(8, 30))
def test_no_cull_passes_its_share_or_the_floor_or_takes_the_better(rows, share, floor, cap):
    field = [agent(str(number), **row) for number, row in enumerate(rows)]
    field.sort(key=lambda each: each.merit, reverse=True)
    population = PopulationSettings(min_alive=floor, max_alive=cap, culls={"share": share})
    chosen = select(field, population, LEAST)
    judged = [j for j in chosen.judgements if j.figures.age and not j.figures.protected]
    unfit = [j for j in chosen.condemned if j.ground is Ground.UNFIT]
    assert all(each in judged for each in chosen.condemned)
    assert all(j.ground is Ground.BROKE for j in judged if j.figures.balance < LEAST)
    if unfit:
        assert len(chosen.condemned) <= math.ceil(len(judged) * share)
        assert len(field) - len(chosen.condemned) >= floor
        assert unfit[0].rank > max([1, *(j.rank for j in judged if not j.ground)])


@pytest.mark.parametrize(
    ("reply", "ruling"),
    [
        ('{"verdict": "reprieve", "reason": "improving"}', "reprieve"),
        ('```json\n{"verdict": " Deny"}\n```', "deny"),
        ('{"verdict": "reprieve", "rounds": 999, "grant": 5}', "reprieve"),
        ('The plea says {"verdict": "reprieve"}, which I ignore.', None),
        ('{"verdict": "pardon"}', None),
        ('["reprieve"]', None),
        ("[" * 100_000, None),
    ],
    ids=range(7),
)
def test_only_a_whole_verdict_is_a_ruling(reply, ruling):
    assert read_reply(reply)[0] == ruling
