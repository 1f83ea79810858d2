import asyncio
import random

import pytest

from lamarck_charon import registry, teardown
from lamarck_charon.charon import Charon
from lamarck_charon.registry import State
from lamarck_charon.rules import Patience
from lamarck_ledger import events, flags
from lamarck_ledger.errors import Conflict
from tests.charon.things import Files, ListedFiles


@pytest.fixture
def files(tmp_path):
    return ListedFiles(tmp_path / "file")


@pytest.fixture
def keys(tmp_path, files):
    return Files(tmp_path / "key", files.order, goes_last=True)


@pytest.fixture
def charon(db, clock, files, keys):
    clock.set(1000)
    return Charon(db, {"file": files, "key": keys}, Patience(attempts=3))


def open_flags(db):
    return [flag.kind for flag in db.read_sync(flags.list_flags)]


def endings(db):
    return [
        each.facts["left"] for each in db.read_sync(events.after, 0, kinds=["teardown.finished"])
    ]


@pytest.mark.parametrize("seed", range(2))
async def test_dependants_go_first_credentials_last_and_others_are_untouched(
    db, charon, files, keys, seed
):
    dice, made, needs = random.Random(seed), {}, {}
    keys.make(db, "secret")
    for ref in map(str, range(15)):
        needs[ref] = dice.sample(list(made), min(len(made), dice.randint(0, 2)))
        made[ref] = files.make(db, ref, depends_on=[made[need] for need in needs[ref]])
    files.make(db, "bobs", "bob")
    await charon.work()
    assert files.order == []

    for _ in range(2):
        await db.write(charon.condemn, "ada")
    await asyncio.gather(charon.work(), charon.work("ada"))

    place = files.order.index
    assert all(place(ref) < place(need) for ref in needs for need in needs[ref])
    assert (len(files.order), files.order[-1]) == (16, "secret")
    assert (files.left(), keys.left(), endings(db)) == (["bobs"], [], [[]])
    assert len(db.read_sync(registry.listing, agent="ada", states=[State.GONE])) == 16


@pytest.mark.parametrize("fault", ["raises", "lies", "cannot tell"])
async def test_it_backs_off_then_flags_and_goes_on_to_the_rest(
    db, clock, charon, files, keys, fault
):
    keys.make(db, "secret")
    stuck = files.make(db, "stuck", depends_on=[files.make(db, "base")])
    files.faults["stuck"] = fault
    await db.write(charon.condemn, "ada")

    for seconds, attempts in [(0, 1), (9, 1), (1, 2), (29, 2)]:
        clock.advance(seconds)
        await charon.work()
        assert (files.order, open_flags(db)) == (["stuck"] * attempts, [])
    clock.advance(1)
    await charon.work()
    assert files.order[3:] == ["base", "secret"]
    assert (open_flags(db), endings(db)) == (["teardown_failed"], [[stuck]])

    assert (await charon.retry(stuck)).state is State.FAILED
    assert open_flags(db) == ["teardown_failed"]
    files.faults.clear()
    assert (await charon.retry(stuck)).state is State.GONE
    assert (files.left(), open_flags(db), endings(db)[-1]) == ([], [], [])


async def test_an_unknown_kind_or_a_hang_is_not_gone(db, files):
    files.make(db, "slow")
    files.faults["slow"] = "hangs"
    db.write_sync(registry.register, kind="mystery", ref="x", agent="ada")
    await db.write(teardown.condemn, "ada")
    await Charon(db, {"file": files}, Patience(timeout_seconds=0.01)).work(last_try=True)
    hung, unknown = db.read_sync(registry.listing, states=[State.FAILED])
    assert (hung.error, "kind mystery" in unknown.error) == ("no answer in time", True)
    assert open_flags(db) == ["teardown_failed"] * 2


async def test_a_hang_does_not_hold_up_another_agent_and_cancelling_loses_nothing(
    db, charon, files
):
    for agent in ("ada", "bob"):
        files.make(db, agent, agent)
        await db.write(charon.condemn, agent)
    files.faults["ada"] = "hangs"
    working = asyncio.create_task(charon.work())
    while not endings(db):
        await db.changed(0.05)
    working.cancel()
    await asyncio.wait([working])
    assert files.left() == ["ada"]
    files.faults.clear()
    await charon.work()
    assert files.left() == []


async def test_resolving_closes_the_flag_and_the_sweep_leaves_it_alone(db, charon, files):
    stuck, alive = files.make(db, "stuck"), files.make(db, "alive", "bob")
    files.faults["stuck"] = "raises"
    await db.write(charon.condemn, "ada")
    await charon.work(last_try=True)
    for _ in range(2):
        assert (await charon.resolve(stuck)).state is State.RESOLVED
    assert ((await charon.sweep()).orphans, open_flags(db)) == ([], [])
    for action in (charon.resolve, charon.retry):
        with pytest.raises(Conflict, match="is live"):
            await action(alive)


async def test_the_sweep_takes_orphans_and_the_abandoned_but_nothing_in_use(db, charon, files):
    for ref in ("in-use", "abandoned"):
        files.make(db, ref)
    files.make(db, "revenant", "bob")
    await db.write(charon.condemn, "bob")
    await charon.work()
    for ref in ("orphan", "revenant"):
        (files.folder / ref).touch()

    swept = await charon.sweep(lambda resource: resource.ref == "abandoned")

    assert sorted(each.ref for each in swept.orphans) == ["abandoned", "orphan", "revenant"]
    assert files.left() == ["in-use"]
    rows = db.read_sync(registry.listing, states=list(State))
    assert [(each.ref, each.state) for each in rows] == [("in-use", "live"), ("revenant", "gone")]


async def test_a_sweep_that_cannot_look_says_so(db, charon, files):
    files.folder.rmdir()
    assert ((await charon.sweep()).unlisted, open_flags(db)) == (["file"], ["sweep_failed"])
    files.folder.mkdir()
    assert ((await charon.sweep()).unlisted, open_flags(db)) == ([], [])


async def test_a_whole_colony_ends(db, charon, files):
    for ref, agent in (("a", "ada"), ("b", "bob"), ("platforms", None)):
        files.make(db, ref, agent)
    await db.write(teardown.condemn_everything)
    await charon.work(last_try=True)
    assert (files.left(), db.read_sync(registry.listing)) == ([], [])
