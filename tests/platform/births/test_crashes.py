"""SIGKILL at each step of a birth, then a restart."""

import pygit2
import pytest

from lamarck.agents import inbox
from lamarck.genomes import versions
from lamarck.population.births import intents, requests
from lamarck.runs.runner import SANDBOX
from lamarck_charon import registry
from lamarck_ledger.verify import verify
from tests.support.births import ASK_FOR_CHILD, KNOBS, balance, names, recorded
from tests.support.colony import PUPPET
from tests.support.crashes import kill_at

BEGIN, DELIVER = "intents.py:begin", "delivery.py:deliver"
slow = pytest.mark.slow


def step(*functions, born=False, marks=slow):
    return pytest.param(",".join((BEGIN, *functions)), born, id=functions[-1], marks=marks)


async def assert_agreement(colony, expected):
    assert await names(colony) == expected
    assert [event.agent for event in await recorded(colony, "agent.born")] == expected
    assert (await colony.db.read(verify)).ok
    balances = [await balance(colony, name) for name in expected]
    assert sum(balances) == 1 and all(balances)
    git = pygit2.Repository(colony.folder.genomes)
    branches = {name: str(git.branches[name].target) for name in git.branches}
    assert branches == await colony.db.read(versions.heads)
    assert sorted(branches) == expected
    told = [m for m in await colony.db.read(inbox.waiting, "ada") if m.kind == "birth"]
    assert len(told) == len(expected) - 1
    assert not await colony.db.read(intents.unfinished)
    assert not await colony.db.read(registry.listing, kind=SANDBOX)
    assert not await (await colony.parts.core.sandboxes.get()).running()


@pytest.mark.parametrize(
    ("functions", "born"),
    [
        step("rules.py:check"),
        step("inheritance.py:inherited"),
        step("runner.py:Runs._watch"),
        step("runner.py:_end"),
        step("turning.py:turn_a_knob"),
        step("repository.py:Repository._write_tree"),
        step("private.py:PrivateFiles.save"),
        step(DELIVER),
        step(DELIVER, "transfers.py:transfer"),
        step(DELIVER, "intents.py:end"),
        step("store.py:Genomes.publish", born=True, marks=()),
    ],
)
async def test_an_owners_spawn_is_all_or_nothing(colony, tmp_path, functions, born):
    await colony.spawn("ada", PUPPET, {"harness/harness.yaml": KNOBS}, seed=1)
    private = tmp_path / "genome/workspace/.private"
    private.mkdir(parents=True)
    (private / "diary").write_text("mine")
    options = ["--parent", "ada", "--operator", "knob", "--genome", tmp_path / "genome"]

    await kill_at(colony, functions, "spawn", "bo", *options)
    await assert_agreement(colony, ["ada", "bo"] if born else ["ada"])
    assert colony.parts.core.genomes.private.exist("bo") == born
    if not born:
        await colony.spawn("bo", parent="ada")
    assert (await colony.wake("bo"))["harness"] == "current"


@pytest.mark.parametrize(
    ("functions", "born"),
    [
        step("selftest.py:self_test"),
        step(DELIVER, "intents.py:end"),
        step("store.py:Genomes.publish", born=True),
    ],
)
async def test_an_agents_request_gives_exactly_one_child(start_colony, functions, born):
    births = {"cooldown_episodes": 0, "mutation": {"operators": []}}
    colony = await start_colony({"population": {"births": births}})
    await colony.spawn("ada", PUPPET, seed=1)

    await kill_at(colony, functions, "wake", "ada", "--task", ASK_FOR_CHILD)
    assert await colony.db.read(requests.parents_waiting) == ([] if born else ["ada"])
    await colony.parts.births.nursery.carry_out_pending()
    await assert_agreement(colony, ["ada", "ada-2"])
