"""The console's pure parts, and its helper process."""

import html
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.console import charts, highlighting
from lamarck.console.rendering import dollars
from lamarck.owner.helper import Helper, TookTooLong
from lamarck.owner.overview import MAX_POINTS, Hour, burn_per_hour, progress
from lamarck.owner.scores import Tally
from lamarck.settings import fields
from lamarck.settings.file import parse, with_value
from lamarck.settings.model import Settings

MINIMAL = "budget: {total: 20}\nmodels: {default: {name: m, price: {input: 1, output: 2}}}\n"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            ["<b>", "&", '"""', "\n", "\r", "\r\n", "#", "```", "def f", " ", "\f", "é", ": "]
        )
    ),
    st.sampled_from(["a.py", "a.md", "a.yaml", "a.html", "a.json", "a"]),
)
def test_highlighting_adds_only_spans_and_keeps_each_line_in_place(pieces, path):
    data = "".join(pieces).encode()
    text, _ = highlighting.readable(data)
    bare = [
        re.sub('<span class="[a-z]+">|</span>', "", line)
        for line in highlighting.highlighted(path, text)
    ]
    assert "<" not in "".join(bare)
    assert list(map(html.unescape, bare)) == text.split("\n")
    assert len(bare) == data.removesuffix(b"\n").count(b"\n") + 1


async def test_the_helper_stops_runaway_work_and_carries_on():
    helper = Helper()
    try:
        with pytest.raises(TookTooLong):
            await helper.run(0.1, re.findall, "(a+)+b", "a" * 60)
        assert await helper.run(5, re.findall, "a+b", "aab") == ["aab"]
    finally:
        await helper.close()


def test_saving_what_a_field_shows_changes_nothing():
    text = with_value(MINIMAL, "egress.allow", "['*.a.example', {host: b.example, paths: [/x/]}]")
    original = parse(text).model_dump()
    for section in Settings.model_fields:
        for setting in fields.settings_in(text, section):
            saved = with_value(
                text, setting.key, setting.as_yaml(setting.written or setting.default)
            )
            assert parse(saved).model_dump() == original, setting


def test_the_best_is_not_the_luckiest_and_survives_sampling():
    draw = random.Random(0)
    tallies = {f"a{n}": Tally(draw.randrange(6), 20, n) for n in range(5000)}
    tallies |= {"proven": Tally(18, 20, 2001), "lucky": Tally(3, 3, 3001), "new": Tally(2, 2, 4001)}
    points = progress(tallies)
    assert [point.agent for point in points if point.record][-1] == "proven"
    assert len(points) < MAX_POINTS + 20


def test_a_young_colony_burns_at_the_rate_of_its_own_life():
    hours = [Hour(starts_at=0, spent=0, calls=0), Hour(starts_at=3600, spent=100, calls=1)]
    assert burn_per_hour(hours, at=5400, founded_at=4500) == 400
    assert burn_per_hour(hours, at=7200, founded_at=-9000) == 50


@pytest.mark.parametrize(
    ("nanos", "shown"),
    [
        (0, "$0.00"),
        (3, "$0.000000003"),
        (124_800_000, "$0.1248"),
        (-1234_567_000_000, "-$1,234.57"),
    ],
)
def test_amounts(nanos, shown):
    assert dollars(nanos) == shown


@pytest.mark.parametrize("largest", [0, 1, 10, 99, 100, 101, 999, 1000, 10**15 - 1, 10**17 + 1])
def test_an_axis_holds_its_largest_value(largest):
    assert largest <= charts.ceiling(largest) <= max(10, largest * 1.5)
