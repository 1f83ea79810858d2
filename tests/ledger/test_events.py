import pytest

from lamarck_ledger import events, flags
from lamarck_ledger.errors import NotFound
from lamarck_ledger.verify import verify


def ids(found):
    return [each.id for each in found]


def test_pages_go_both_ways_with_filters(db):
    for number in range(1, 7):
        kind, agent = ("odd", "ada") if number % 2 else ("even", "bob")
        run = "late" if number > 3 else None
        db.write_sync(events.record, kind, actor="agent", agent=agent, run=run, facts={"n": number})

    assert ids(db.read_sync(events.after, 2, limit=3)) == [3, 4, 5]
    assert ids(db.read_sync(events.after, 0, kinds=["even"])) == [2, 4, 6]
    assert ids(db.read_sync(events.after, 0, kinds=["odd"], run="late")) == [5]
    assert ids(db.read_sync(events.before, limit=2)) == [6, 5]
    assert [each.facts for each in db.read_sync(events.before, 5, agent="ada")] == [
        {"n": 3},
        {"n": 1},
    ]
    assert db.read_sync(events.after, 0, kinds=[]) == db.read_sync(events.after, 0, limit=-1) == []
    assert ids(db.read_sync(events.before, 10**30, kinds=["odd", "even"], limit=3)) == [6, 5, 4]
    assert db.read_sync(events.latest_id) == 6


def test_erasing_an_agents_text_leaves_the_chain_whole(db):
    for agent in ("ada", "bob"):
        db.write_sync(events.record, "said", actor="agent", agent=agent, text=f"I am {agent}")
        db.write_sync(flags.raise_flag, "plea", "A plea.", agent=agent, text=f"spare {agent}")
    db.write_sync(events.erase_text, "ada")

    said = db.read_sync(events.after, 0, kinds=["said"])
    assert [each.text for each in said] == [None, "I am bob"]
    assert [each.text for each in db.read_sync(flags.list_flags)] == ["spare bob", None]
    assert db.read_sync(verify).ok


def test_any_text_can_be_stored(db):
    awkward = "nul \0 half \ud800 é"
    db.write_sync(events.record, "said", actor="agent", facts={"x": awkward}, text=awkward * 10**5)
    db.write_sync(flags.raise_flag, "said", awkward, text=awkward)
    event = db.read_sync(events.after, 0)[0]
    assert event.facts == {"x": awkward}
    assert event.text.startswith("nul \ufffd half ? é")
    assert len(event.text) == events.MAX_TEXT_CHARACTERS
    assert db.read_sync(verify).ok


def test_an_open_flag_is_counted_and_a_resolved_one_is_raised_anew(db):
    def raise_it(summary, key="disk"):
        return db.write_sync(flags.raise_flag, "disk", summary, key=key)

    first = raise_it("90% full")
    assert raise_it("95% full") == first
    [flag] = db.read_sync(flags.list_flags)
    assert (flag.count, flag.summary) == (2, "95% full")

    db.write_sync(flags.resolve_key, "disk")
    db.write_sync(flags.resolve, first)
    assert db.read_sync(flags.count_open) == 0
    assert len({first, raise_it("again"), raise_it("a", None), raise_it("b", None)}) == 4
    assert len(db.read_sync(flags.list_flags, open_only=False)) == 4
    assert len(db.read_sync(events.after, 0, kinds=["flag.resolved"])) == 1
    for unknown in (99, 10**30):
        with pytest.raises(NotFound, match="no flag"):
            db.write_sync(flags.resolve, unknown)
