import pytest

from lamarck_gateway import permits
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.errors import Conflict


def test_a_token_is_stored_only_as_a_hash_and_ends_with_its_run(rig, db):
    other = rig.issue(run="run-2")
    child = db.write_sync(permits.issue_child, rig.permit, cap=5, label="help\x1ber")
    assert db.read_sync(permits.find, child.token) == child.permit
    assert child.permit.label == "helper"
    assert rig.token not in repr(
        db.read_sync(lambda conn: conn.execute(permits.permits.select()).all())
    )

    db.write_sync(permits.revoke_run, "run-1")
    found = [db.read_sync(permits.find, token) for token in (rig.token, child.token, other.token)]
    assert found == [None, None, other.permit]
    with pytest.raises(Conflict, match="ended"):
        db.write_sync(permits.issue_child, rig.permit, cap=None, label="late")


async def test_sub_agents_nest_to_a_limit_and_stay_under_every_cap_above(rig, db):
    issued = rig.issue(cap=1)
    for _ in range(permits.MAX_DEPTH):
        issued = db.write_sync(permits.issue_child, issued.permit, cap=10**9, label="deeper")
    assert "episode cap" in (await rig.post(token=issued.token)).said
    with pytest.raises(Conflict, match="nest"):
        db.write_sync(permits.issue_child, issued.permit, cap=None, label="too deep")


def test_a_stop_marker_that_cannot_be_read_counts_as_engaged(tmp_path):
    marker = StopMarker(tmp_path / "stop")
    marker.engage("why")
    assert marker.engaged()
    assert StopMarker(marker.path / "under-a-file").engaged()
    marker.release()
    assert not marker.engaged()
