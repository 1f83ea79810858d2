import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.jobs.checkers.text import check_text
from lamarck.jobs.checks import Contains, Exact, Fields, Numeric, Pattern
from lamarck.jobs.sources import read_jobs

PERSON = '{"Name": "Ada", "age": 36, "tags": ["a", 1], "home": {"city": "London"}}'
RIGHT = json.loads(PERSON)
CASES = [
    (Exact(), "cafe\u0301", ["caf\xe9\n"], ["Café", ""]),
    (Exact(), "1.50", ["1.50"], ["1.5", "1.50 or 2"]),
    (Exact(), "2", ["2"], ["²", "02"]),
    (Numeric(), "1.50", ["1.5", "+15e-1", " 1.500 "], ["1.51", "1,5", "1.5 2.5", "1_5", ""]),
    (Numeric(), "-1234567", ["−1,234,567", "-1234567.0"], ["1234567", "-1234568"]),
    (Numeric(), "9" * 40, ["9" * 40], ["9" * 39 + "8", "1e40"]),
    (Numeric(), "1234", ["1,234.0"], ["1,234"]),
    (Numeric(tolerance=0.01), "3.14", ["3.15", "3.13"], ["3.151", "NaN", "nan", "inf", "1e99999"]),
    (Pattern(pattern=r"(?i)yes|y"), "", ["YES", "y\n"], ["yes or no", "no\nyes", ""]),
    (Pattern(pattern=r"(a+)+b"), "", ["aab"], ["a" * 100_000]),
    (
        Contains(must=("New York", "42"), must_not=("sorry",)),
        "",
        ["In new\nyork, 42."],
        ["New York", "New York 142", "New York 42.5", "Sorry: New York, 42"],
    ),
    (
        Fields(),
        PERSON,
        [PERSON, json.dumps(RIGHT | {"age": 36.0, "more": 1}), f"Here:\n```json\n{PERSON}\n```"],
        [
            *(json.dumps(RIGHT | {"age": age}) for age in ("36", float("nan"), [36], None)),
            json.dumps(RIGHT | {"tags": ["a", True]}),
            json.dumps(RIGHT | {"tags": ["a", 1, 2]}),
            PERSON.replace('"age"', '"age": 1, "age"'),
            f"```\n{PERSON}\n```\nor\n```\n{{}}\n```",
            "{}",
            "[" * 100_000,
        ],
    ),
]


@pytest.mark.parametrize(("check", "expected", "right", "wrong"), CASES, ids=range(len(CASES)))
def test_right_answers_pass_and_near_misses_do_not(check, expected, right, wrong):
    assert [each for each in right + wrong if check_text(check, expected, each).passed] == right


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text() | st.from_regex(r"[-+\d.,e{}\[\]\":`\n]{1,12}", fullmatch=True))
def test_feedback_is_one_of_a_few_fixed_sentences(answer):
    for check, expected, _, _ in CASES:
        feedback = check_text(check, expected, answer).feedback
        assert not any(secret in feedback for secret in ("Ada", "New York", "3.14", "yes", "sorry"))


def test_a_row_means_the_same_in_csv_and_in_json():
    as_json = [
        {"prompt": "a", "answer": {"Total": 1.50}, "checker": "json"},
        {"prompt": "b", "must_contain": ["x", 7], "must_not_contain": "y"},
        {"prompt": "c", "entry_point": "f", "cases": [{"args": [{"K": 1}], "expected": 2.5}]},
        {"prompt": "d", "answer": "[0-9]+", "checker": "Pattern"},
    ]
    as_csv = (
        "prompt,answer,checker,must_contain,must_not_contain,entry_point,cases\n"
        'a,"{""Total"": 1.5}",json\nb,,,"x\n7",y\n'
        'c,,,,,f,"[{""args"": [{""K"": 1}], ""expected"": 2.5}]"\nd,[0-9]+,pattern\n'
    )
    first = read_jobs("\n".join(map(json.dumps, as_json)).encode(), "a.jsonl").jobs
    second = read_jobs(as_csv.encode(), "a.csv").jobs
    assert [(j.check, j.answer) for j in first] == [(j.check, j.answer) for j in second]
    assert [job.check.kind for job in first] == ["json", "contains", "function", "pattern"]
    assert first[2].check.cases[0].args == [{"K": 1}]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"answer": "1", "checker": "vibes"}, "its checker is 'vibes'"),
        ({"answer": "1", "checker": "numeric", "tolerance": "NaN"}, "tolerance"),
        ({"answer": "x", "entry_point": "f"}, "neither cases nor a test"),
        ({"answer": "x", "entry_point": "f()", "test": "x"}, "entry_point"),
        ({"answer": "", "entry_point": "f", "test": "assert f()"}, "needs a reference"),
        ({"entry_point": "f", "cases": [[1, 2]]}, "cases.0"),
    ],
)
def test_a_check_that_cannot_be_read_is_rejected_with_the_cause(row, reason):
    [rejection] = read_jobs(json.dumps({"prompt": "p"} | row).encode(), "a.jsonl").rejected
    assert reason in rejection.reason
