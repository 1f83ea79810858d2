"""The operators as pure functions. The model is a function here; test_mutating.py uses a colony."""

import json
import re
from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.genomes import template
from lamarck.jobs.records import Verdict
from lamarck.mutation import knobs
from lamarck.mutation.choosing import Record, in_order
from lamarck.mutation.crossover import Donor, cross
from lamarck.mutation.mutant import Inapplicable, Unusable
from lamarck.mutation.rewriting import Rewriter
from lamarck.mutation.settings import Operator
from lamarck.mutation.turning import Trial, turn_a_knob
from lamarck_boot.tree import File

MANIFEST = "harness/harness.yaml"
FAILURE = Verdict("j1", "ada.1", "What is 6 * 7?", "41", False, "wrong answer", 0)


def tree(files):
    return {path: File(text.encode()) for path, text in files.items()}


def with_knobs(**declared):
    return tree({MANIFEST: json.dumps({"knobs": declared})})


def test_a_turn_changes_one_line_of_the_reference_and_keeps_its_comments():
    genome = template.founder_genome({})
    before = genome[MANIFEST].data.decode().splitlines()
    for seed in range(10):
        mutant = turn_a_knob(genome, [], Random(seed))
        after = mutant.files[MANIFEST].data.decode().splitlines()
        assert sum(old != new for old, new in zip(before, after, strict=True)) == 1
        assert {**mutant.files, MANIFEST: None} == {**genome, MANIFEST: None}
        assert mutant == turn_a_knob(genome, [], Random(seed))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=2, max_size=2, unique=True),
    st.sampled_from([1, 0.001, 1e-9]),
    st.randoms(use_true_random=False),
)
def test_a_number_stays_in_its_range_and_keeps_its_type(ends, scale, random):
    low, high = sorted(end * scale for end in ends)
    genome = with_knobs(n={"value": low, "min": low, "max": high}, fixed=3)
    mutant = turn_a_knob(genome, [], random)
    written = json.loads(mutant.files[MANIFEST].data)["knobs"]
    assert low < written["n"]["value"] <= high
    assert type(written["n"]["value"]) is type(low)
    assert written["fixed"] == 3


@pytest.mark.parametrize(
    "manifest",
    [
        "",
        "knobs: {a: 1}",
        "knobs: {a: {value: 1}}",
        "knobs: {a: {value: 1, choices: [1]}}",
        "knobs: {a: {value: 1, min: 5, max: 2}}",
        "knobs: {a: {value: 1, min: x, max: 1e400}}",
        "knobs: {a: {value: true, min: false, max: true}}",
        "knobs: [",
        "knobs: {a: &x {value: 1, choices: [1, 2]}, b: *x}",
        "knobs: {1: {value: 1, choices: [1, 2]}}",
    ],
)
def test_a_manifest_with_nothing_to_turn_is_left_alone(manifest):
    with pytest.raises(Inapplicable):
        turn_a_knob(tree({MANIFEST: manifest}), [], Random(0))


def test_a_manifest_saved_on_windows_is_turned_like_any_other():
    text = "\ufeffknobs:\r\n  a:\r\n    value: x  # why\r\n    choices: [x, y]\r\n"
    mutant = turn_a_knob(tree({MANIFEST: text}), [], Random(0))
    assert knobs.values_of(mutant.files) == {"a": "y"}
    assert b"# why" in mutant.files[MANIFEST].data


def test_a_family_tries_every_neighbour_before_it_repeats_one():
    genome = with_knobs(
        a={"value": "w", "choices": list("wxyz")}, n={"value": 0, "min": 0, "max": 4}
    )
    for seed in range(10):
        trials, random = [], Random(seed)
        for _ in range(3 + 4):
            values = knobs.values_of(turn_a_knob(genome, trials, random).files)
            assert values not in [trial.values for trial in trials]
            trials.append(Trial(values, 0, 5, in_family=True))
        assert knobs.values_of(turn_a_knob(genome, trials, random).files) != {"a": "w", "n": 0}


def test_what_other_lineages_found_tilts_the_choice():
    genome = with_knobs(a={"value": "x", "choices": ["x", "bad", "good"]})
    trials = [Trial({"a": "bad"}, 0, 20, False), Trial({"a": "good"}, 12, 20, False)]
    picks = Counter(turn_a_knob(genome, trials, Random(seed)).origin for seed in range(200))
    assert picks["knob a: x → good"] > 170
    assert picks["knob a: x → bad"] > 0


def test_an_origin_holds_only_plain_and_short_words():
    hostile = "<script>\x1b[2J\n" + "x" * 500
    genome = with_knobs(**{hostile: {"value": hostile, "choices": [[hostile]]}})
    origin = turn_a_knob(genome, [], Random(0)).origin
    assert re.fullmatch(r"knob [\w.+-]{24}: [\w.+-]{24} → [\w.+-]{24}", origin)


def test_crossover_takes_only_values_in_range_and_skills_that_are_new():
    own = with_knobs(a={"value": 0, "min": 0, "max": 5}, b={"value": 0, "min": 0, "max": 5})
    own |= tree({"skills/sums/SKILL.md": "mine"})
    theirs = with_knobs(a={"value": 3, "min": 0, "max": 9}, b={"value": 9, "min": 0, "max": 9})
    theirs |= tree(
        {"skills/Sums/SKILL.md": "theirs", "skills/maps/SKILL.md": "maps", "MEMORY.md": "theirs"}
    )
    children = [cross(own, Donor("bo", theirs), Random(seed)) for seed in range(30)]
    assert {child.origin for child in children} == {
        f"crossover: {what} from bo" for what in ("knobs", "skills", "knobs and skills")
    }
    for child in children:
        assert knobs.values_of(child.files) in ({"a": 0, "b": 0}, {"a": 3, "b": 0})
        assert set(child.files) - set(own) <= {"skills/maps/SKILL.md"}
    with pytest.raises(Inapplicable):
        cross(own, Donor("bo", own), Random(0))


def test_operators_that_have_worked_are_tried_first_more_often():
    records = {
        Operator.KNOB: Record(kept=10, better=8, not_better=2),
        Operator.PATCH: Record(kept=2, dropped=8, better=1, not_better=1),
    }
    operators = [Operator.PATCH, Operator.SOUL, Operator.KNOB]
    first = Counter(in_order(operators, records, Random(seed))[0] for seed in range(300))
    assert first[Operator.KNOB] > first[Operator.SOUL] > first[Operator.PATCH]


def answering(reply, seen=None):
    async def ask(instructions, material):
        if seen is not None:
            seen.append((instructions, json.loads(material)))
        return reply if isinstance(reply, str) else f"```json\n{json.dumps(reply)}\n```"

    return ask


async def test_a_patch_sees_a_bounded_harness_and_nothing_else():
    genome = tree({"harness/main.py": "x = 1\n", "MEMORY.md": "diary", "harness/big.py": "#" * 999})
    genome["harness/blob"] = File(b"\xff\xfe")
    seen, edit = [], {"path": "harness/main.py", "old": "1", "new": "2"}
    ask = answering({"reason": "off by one", "edits": [edit]}, seen)
    mutant = await Rewriter(ask, [FAILURE] * 50, room_characters=500).patch(genome)
    assert mutant.files == genome | tree({"harness/main.py": "x = 2\n"})
    assert (mutant.origin, mutant.reason) == ("patch to main.py", "off by one")
    [(instructions, material)] = seen
    assert list(material["files"]) == ["harness/main.py"]
    assert len(material["failed_jobs"]) == 4
    assert FAILURE.task not in instructions


@pytest.mark.parametrize(
    "reply",
    [
        "I would rather not.",
        "{" * 5000 + "}",
        {"edits": []},
        {"edits": [{"path": "LESSONS.md", "old": "learnt", "new": ""}]},
        {"edits": [{"path": "harness/../SOUL.md", "old": "x", "new": "y"}]},
        {"edits": [{"path": "harness/main.py", "old": "x", "new": "y"}]},
        {"edits": [{"path": "harness/main.py", "old": "1", "new": "1"}]},
        {"edits": [{"path": "harness/main.py", "old": "1", "new": "\ud800"}]},
    ],
)
async def test_a_reply_that_is_not_a_sound_patch_is_unusable(reply):
    genome = tree({"harness/main.py": "x = x + 1\n", "LESSONS.md": "learnt"})
    with pytest.raises(Unusable):
        await Rewriter(answering(reply), [FAILURE]).patch(genome)


async def test_a_patch_needs_a_failure_to_aim_at():
    seen = []
    with pytest.raises(Inapplicable):
        await Rewriter(answering("", seen), []).patch(tree({"harness/main.py": "x"}))
    assert not seen


async def test_a_rewritten_prompt_must_keep_its_placeholders():
    genome = tree({"harness/prompts/system.md": "Do {task}."})
    mutant = await Rewriter(answering({"text": "Do {task} well."}), []).prompt(genome, Random(0))
    assert mutant.files == tree({"harness/prompts/system.md": "Do {task} well.\n"})
    with pytest.raises(Unusable):
        await Rewriter(answering({"text": "Do it well."}), []).prompt(genome, Random(0))
