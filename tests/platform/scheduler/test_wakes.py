import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.genomes.template import founder_genome
from lamarck.scheduler.wakes import DEFAULT, MAX_WAKES, Wake, schedule_of
from lamarck_boot.tree import File


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


NOW = moment("2030-03-01T10:30")  # A Friday.


def read(text):
    data = text if isinstance(text, bytes) else text.encode()
    return schedule_of({"schedule.yaml": File(data)}, NOW)


def test_the_templates_schedule_is_the_default():
    schedule = schedule_of(founder_genome({}), NOW)
    assert (schedule.wakes, schedule.problem) == (DEFAULT, None)


@pytest.mark.parametrize(
    ("entry", "due"),
    [
        ("every: 90s", "2030-03-01T10:31:30"),
        ("every: 1.5 H", "2030-03-01T12:00"),
        ("every: 2w", "2030-03-15T10:30"),
        ('cron: "0 9 * * MON-FRI"', "2030-03-04T09:00"),
        ('cron: "*/20  * * * *"', "2030-03-01T10:40"),
        ('cron: "0 0 29 2 *"', "2032-02-29T00:00"),
        ("at: 2030-05-01T08:00:00Z", "2030-05-01T08:00"),
        ("at: 2030-05-01T08:00:00+02:00", "2030-05-01T06:00"),
        ('at: "2030-05-01 08:00"', "2030-05-01T08:00"),
        ("at: 2030-05-01", "2030-05-01T00:00"),
    ],
)
def test_when_a_wake_is_first_due(entry, due):
    [wake] = read(f"wakes:\n  - {entry}\n").wakes
    assert wake.first(NOW, NOW, ever_woken=True) == moment(due)


def test_a_time_before_its_birth_was_meant_for_an_ancestor():
    wake = Wake("at", "2030-03-01T10:00")
    assert wake.first(NOW, born_at=NOW, ever_woken=False) is None
    assert wake.first(NOW, born_at=NOW - 3600, ever_woken=True) == NOW - 1800


def test_a_file_saved_on_windows_reads_the_same():
    text = "wakes:\n  - every: 5m\n    task: Tidy up\n  - on: message\n"
    assert read(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()) == read(text)
    assert read(text).wakes == (Wake("every", "5m", "Tidy up"), Wake("on", "message"))


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("{every: 0s}", "`every` takes"),
        ("{every: -1h}", "`every` takes"),
        ("{every: 30}", "`every` takes"),
        ("{every: 1e309h}", "`every` takes"),
        ('{cron: "0 0 30 2 *"}', "match some day"),
        ('{cron: "* * * * * *"}', "five fields"),
        ('{cron: "*/0 * * * *"}', "five fields"),
        ('{cron: "0-99999999999 * * * *"}', "five fields"),
        ("{at: tomorrow}", "`at` takes"),
        ("{on: condemned}", "`on` is one of"),
        ("{every: 1h, on: message}", "exactly one"),
        ("{every: 1h, task: [a]}", "a task is text"),
        ("{every: 1h, task: " + "x" * 4001 + "}", "a task is text"),
        ("hourly", "exactly one"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_wake_is_named_and_the_others_stand(entry, complaint):
    schedule = read(f"wakes: [{{every: 2h}}, {entry}]")
    assert schedule.wakes == (Wake("every", "2h"),)
    assert "wake 2 is skipped" in schedule.problem
    assert complaint in schedule.problem


@pytest.mark.parametrize(
    "text", ["", "wakes: 3", "wakes: [{every: never}]", "[", b"\xff\xfe", "a: &a [1]\nwakes: *a"]
)
def test_with_nothing_usable_the_default_lets_it_wake_to_mend_the_file(text):
    schedule = read(text)
    assert schedule.wakes == DEFAULT
    assert "schedule.yaml" in schedule.problem


def test_an_agent_may_choose_never_to_wake_but_not_to_wake_without_bound():
    assert read("wakes: []").wakes == ()
    many = read(json.dumps({"wakes": [{"every": f"{n}m"} for n in range(1, 500)]}))
    assert len(many.wakes) == MAX_WAKES
    assert str(MAX_WAKES) in many.problem


_FIELD = st.text("0123456789*/,-#lwhrmonja", min_size=1, max_size=5) | st.just("*")
_VALUE = st.one_of(
    st.lists(_FIELD, min_size=5, max_size=5).map(" ".join),
    st.datetimes().map(datetime.isoformat),
    st.text(max_size=12),
    st.integers(),
    st.none(),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(["every", "cron", "cron", "at", "on"]), _VALUE)
def test_whatever_is_written_every_recurring_wake_moves_on(kind, value):
    for wake in read(json.dumps({"wakes": [{kind: value}]})).wakes:
        assert wake.after(NOW) > NOW if wake.recurs else wake.after(NOW) is None
