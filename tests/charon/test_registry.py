import pytest

from lamarck_charon import registry, teardown
from lamarck_charon.registry import DECLARED, MAX_DECLARED, State
from lamarck_ledger.errors import Conflict, NotFound


def register(conn, ref, **changes):
    return registry.register(conn, **{"kind": "sandbox", "ref": ref, "agent": "ada"} | changes)


def test_a_repeat_is_the_same_resource_and_other_details_are_refused(db):
    first = db.write_sync(register, "a", details={"ports": (1, 2)})
    assert db.write_sync(register, "a", details={"ports": (1, 2)}) == first
    for changes in ({}, {"agent": "bob", "details": {"ports": (1, 2)}}):
        with pytest.raises(Conflict, match="already registered"):
            db.write_sync(register, "a", **changes)


def test_ended_sandboxes_leave_no_rows_and_their_ids_never_return(db):
    first = db.write_sync(register, "a")
    db.write_sync(registry.mark_gone, first)
    assert db.read_sync(registry.listing, states=list(State)) == []
    db.write_sync(register, "b")
    db.write_sync(registry.mark_gone, first)
    assert [each.ref for each in db.read_sync(registry.listing)] == ["b"]


def test_declared_resources_are_limited_for_each_agent(db):
    db.write_sync(lambda conn: [register(conn, str(n), kind=DECLARED) for n in range(MAX_DECLARED)])
    with pytest.raises(Conflict, match="at most 100"):
        db.write_sync(register, "more", kind=DECLARED)
    db.write_sync(register, "0", kind=DECLARED)
    db.write_sync(register, "more", kind=DECLARED, agent="bob")
    db.write_sync(register, "more")


def test_a_resource_can_depend_only_on_its_agents_own(db):
    own, foreign = db.write_sync(register, "a"), db.write_sync(register, "b", agent="bob")
    for need in (foreign, foreign + 1, 10**30):
        with pytest.raises(NotFound, match="not one of your"):
            db.write_sync(register, "c", depends_on=[need])
    db.write_sync(register, "c", depends_on=[own])


def test_the_condemned_can_register_nothing(db):
    db.write_sync(teardown.condemn, "ada")
    with pytest.raises(Conflict, match="dead"):
        db.write_sync(register, "late")
    db.write_sync(register, "late", agent="bob")
