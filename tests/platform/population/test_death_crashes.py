"""SIGKILL at each step of a death and its teardown, then a restart."""

import asyncio
from decimal import Decimal

import pygit2
import pytest

from lamarck.genomes import versions
from lamarck.sandbox import labels
from lamarck_ledger.verify import verify
from tests.support.births import balance, recorded
from tests.support.colony import PUPPET
from tests.support.command import Command
from tests.support.crashes import kill_at
from tests.support.deaths import DIARY, KEEP_SECRETS, files_holding, treasury
from tests.support.web import until

pytestmark = pytest.mark.slow

STRIKE, REVOKE = "reaper.py:Reaper.strike", "vault.py:Vault.revoke_agent"


def step(*functions, dead=True, command=("kill", "ada")):
    name = f"{command[0]}-{'-'.join(each.partition(':')[2] for each in functions)}"
    return pytest.param(",".join((STRIKE, *functions)), dead, command, id=name)


async def assert_all_is_gone(colony, total):
    assert (await colony.show("ada"))["status"] == "dead"
    assert len(await recorded(colony, "agent.died")) == 1
    assert await colony.get("/resources") == []
    assert (await balance(colony, "ada"), await treasury(colony)) == (0, total)
    assert (await colony.db.read(verify)).ok
    assert files_holding(colony, DIARY) == []
    head = (await colony.db.read(versions.head, "ada")).commit
    assert str(pygit2.Repository(colony.folder.genomes).branches["ada"].target) == head
    assert not await (await colony.parts.core.sandboxes.get()).running()


@pytest.mark.parametrize(
    ("functions", "dead", "command"),
    [
        step("teardown.py:condemn", dead=False),
        step("reaper.py:Reaper.bury"),
        step("scratch.py:ScratchStore.remove"),
        step("erasure.py:settle_up"),
        step("recipes.py:RecipeDestroyer.exists"),
        step("teardown.py:note_gone"),
        step(REVOKE),
        step(REVOKE, "teardown.py:note_gone"),
        step("teardown.py:condemn_everything", dead=False, command=("teardown",)),
        step("recipes.py:RecipeDestroyer.destroy", command=("teardown",)),
    ],
)
async def test_a_death_is_all_or_nothing_and_its_teardown_goes_on(
    colony_with_ada, buckets, functions, dead, command
):
    colony = colony_with_ada
    store = await buckets.make(colony, "ada", "store")
    await buckets.make(colony, "ada", "index", depends_on=[store])
    await colony.wake("ada", KEEP_SECRETS)
    estate = await balance(colony, "ada")
    total = await treasury(colony) + estate

    await kill_at(colony, functions, *command)
    if not dead:
        assert (await colony.show("ada"))["status"] == "alive"
        assert (await balance(colony, "ada"), buckets.deleted) == (estate, [])
        assert {each["state"] for each in await colony.get("/resources")} == {"live"}
        await colony.post("/agents/ada/kill")
    await assert_all_is_gone(colony, total)
    assert buckets.deleted == ["index", "store"]
    assert (await colony.get("/secrets"))[0]["agents"] == []


async def test_teardown_after_a_server_was_killed_in_mid_episode(each_colony):
    colony, command = each_colony, Command(each_colony.folder.root)
    await colony.spawn("ada", PUPPET, seed=1)
    asked, answer = [], colony.script.reply
    colony.script.reply = lambda request: asked.append(request) or answer(request)
    await colony.stop()
    task = KEEP_SECRETS + "ask(); time.sleep(250)"
    with command.start("wake", "ada", "--task", task) as server:
        try:
            await until(lambda: len(asked) == 2, 200)
        finally:
            server.kill()

    assert (await asyncio.to_thread(command.json, "teardown"))["left"] == []
    assert not labels.kill_local(colony.folder.colony_id())
    await colony.start()
    spent = (await colony.show("ada"))["spent"]
    await assert_all_is_gone(colony, 20 - Decimal(spent))
