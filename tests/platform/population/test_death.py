import asyncio
import json

import pytest

from lamarck.population.death import destroyers
from lamarck.runs.runner import SANDBOX
from lamarck.sandbox.scratch import ScratchStore
from lamarck_boot.tree import File
from lamarck_charon import recipes, registry
from lamarck_gateway import permits
from lamarck_ledger import flags
from lamarck_ledger.money.accounts import ESCROW, OUTSIDE, standing, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer
from lamarck_ledger.verify import verify
from tests.support.births import balance, recorded, refusal
from tests.support.colony import PUPPET
from tests.support.command import Command
from tests.support.deaths import (
    DIARY,
    KEEP_SECRETS,
    TOKEN,
    agent_calls,
    files_holding,
    treasury,
)
from tests.support.web import until


async def states(colony, **query):
    return {each["name"]: each["state"] for each in await colony.get("/resources", **query)}


async def key_holders(colony):
    return (await colony.get("/secrets"))[0]["agents"]


async def test_death_erases_what_is_private_and_keeps_the_genome(colony):
    await colony.spawn("ada", PUPPET, seed=1)
    assert (await colony.wake("ada", KEEP_SECRETS))["output"] == f"{DIARY}\n"
    assert len(files_holding(colony, DIARY)) >= 3
    before = await treasury(colony) + await balance(colony, "ada")

    dead = await colony.post("/agents/ada/kill")
    assert (dead["status"], dead["balance"], dead["left"]) == ("dead", "0.00", [])
    assert await treasury(colony) == before
    assert files_holding(colony, DIARY) == []
    assert (await colony.genome("ada"))["MEMORY.md"] == "what it learnt"
    assert "ada.1" in (await colony.genome("ada"))["HISTORY.md"]
    assert (await colony.db.read(verify)).ok
    for action in ("kill", "wake", "resume"):
        assert "dead" in await refusal(colony, f"/agents/ada/{action}")


async def test_death_in_mid_episode_ends_the_run_its_token_and_its_claim(each_colony):
    colony = each_colony
    await colony.spawn("ada", PUPPET, seed=1)
    work = KEEP_SECRETS + "ask('-'.join('ready')); time.sleep(250)"
    await colony.add_jobs(json.dumps({"id": "j", "prompt": work, "answer": "1"}), "jobs.jsonl")
    asked = []
    answer = colony.script.reply
    colony.script.reply = lambda request: asked.append(request) or answer(request)
    waking = asyncio.create_task(colony.wake("ada", job="j"))
    await until(lambda: len(asked) == 2, 200)
    assert (await colony.db.read(standing, ESCROW)).balance > 0

    assert (await colony.post("/agents/ada/kill"))["left"] == []
    assert (await waking)["status"] == "stopped"
    assert not await (await colony.parts.core.sandboxes.get()).running()
    assert await colony.db.write(permits.revoke_agent, "ada") == 0
    assert (await colony.db.read(standing, ESCROW)).balance == 0
    assert await balance(colony, "ada") == 0
    assert files_holding(colony, DIARY) == []
    assert [job["status"] for job in await colony.get("/jobs")] == ["open"]


async def test_declared_things_go_in_order_and_the_key_goes_last(colony_with_ada, buckets):
    colony = colony_with_ada
    store = await buckets.make(colony, "ada", "store")
    await buckets.make(colony, "ada", "index", depends_on=[store])
    _, own = await agent_calls(colony, "ada", "/resources")
    assert {"store", "index"} <= {each["name"] for each in own}

    assert (await colony.post("/agents/ada/kill"))["left"] == []
    assert buckets.deleted == ["index", "store"]
    assert await key_holders(colony) == []
    assert set((await states(colony, everything=True)).values()) == {"gone"}


async def test_a_recipe_has_no_other_agents_key_and_no_way_past_the_policy(
    colony_with_ada, buckets
):
    colony = colony_with_ada
    await colony.spawn("eve", PUPPET)
    await buckets.make(colony, "ada", "store")
    await agent_calls(colony, "eve", "/resources", buckets.recipe("store"))
    (left,) = (await colony.post("/agents/eve/kill"))["left"]
    assert left["error"] and buckets.names == {"store"}
    assert all(TOKEN not in str(seen.headers) for seen in buckets.site.seen)

    await colony.set("egress.allow", "[]")
    assert (await colony.post("/agents/ada/kill"))["left"] and buckets.site.seen == []


async def test_what_will_not_go_is_flagged_then_retried_or_resolved(
    colony_with_ada, buckets, clock
):
    colony = colony_with_ada
    first, second = [await buckets.make(colony, "ada", name) for name in ("one", "two")]
    buckets.broken = True
    await colony.post("/agents/ada/kill")
    assert await key_holders(colony) == ["ada"]
    for _ in range(5):
        clock.advance(1000)
        await colony.parts.death.tick()
    assert await states(colony) == {"one": "failed", "two": "failed"}
    assert len(await colony.db.read(flags.list_flags, kinds=["teardown_failed"])) == 2
    assert await key_holders(colony) == []

    buckets.broken = False
    assert "revoked" in await refusal(colony, f"/resources/{first}/retry")
    await buckets.lend_key(colony, "ada")
    assert (await colony.post(f"/resources/{first}/retry"))["state"] == "gone"
    assert (await colony.post(f"/resources/{second}/resolve"))["state"] == "resolved"
    assert (buckets.names, await key_holders(colony)) == ({"two"}, [])
    assert not await colony.db.read(flags.list_flags, kinds=["teardown_failed"])


async def test_a_silent_host_holds_up_no_command(colony_with_ada, buckets, clock, monkeypatch):
    colony = colony_with_ada
    for number in range(6):
        recipe = recipes.Recipe.model_validate(buckets.recipe(f"bucket{number}"))
        await colony.db.write(recipes.declare, "ada", recipe)
        buckets.names.add(recipe.name)
    await colony.db.write(colony.parts.death.reaper.strike, "ada", "killed", "owner")
    buckets.answering.clear()
    monkeypatch.setattr(destroyers, "HURRY_SECONDS", 0.2)

    await colony.parts.death.recover()

    waiting = await colony.db.read(registry.listing, kind=registry.DECLARED)
    assert sorted(each.attempts for each in waiting) == [0, 0, 0, 1, 1, 1]
    assert await key_holders(colony) == ["ada"]
    buckets.answering.set()
    clock.advance(10)
    await colony.parts.death.charon.work()
    assert (buckets.names, await states(colony)) == (set(), {})


async def test_what_failed_to_go_in_life_is_tried_again_at_death(colony_with_ada, buckets):
    colony = colony_with_ada
    await colony.db.write(recipes.give_up, "ada", await buckets.make(colony, "ada", "store"))
    buckets.broken = True
    await colony.parts.death.charon.work(last_try=True)
    assert (await states(colony))["store"] == "failed"
    buckets.broken = False
    assert (await colony.post("/agents/ada/kill"))["left"] == []
    assert not await colony.db.read(flags.list_flags, kinds=["teardown_failed"])


async def test_a_stopped_colony_sends_nothing_and_loses_no_attempt(colony_with_ada, buckets, clock):
    colony = colony_with_ada
    await buckets.make(colony, "ada", "store")
    await colony.post("/stop")
    await colony.post("/agents/ada/kill")
    clock.advance(10_000)
    await colony.parts.death.tick()
    waiting = await colony.get("/resources")
    assert [(each["kind"], each["attempts"]) for each in waiting] == [
        ("declared", 0),
        ("credentials", 0),
    ]
    assert buckets.site.connections == 0
    await colony.post("/start")
    await colony.parts.death.tick()
    assert buckets.deleted == ["store"] and await states(colony) == {}


async def test_an_agent_may_give_up_its_own_resources_alone(colony_with_ada, buckets):
    colony = colony_with_ada
    await colony.spawn("eve", PUPPET)
    store = await buckets.make(colony, "ada", "store")
    index = await buckets.make(colony, "ada", "index", depends_on=[store])

    async def give_up(agent, *ids):
        task = f"""
        import http.client
        base = urllib.parse.urlsplit(os.environ["LAMARCK_API"])
        for number in {ids}:
            server = http.client.HTTPConnection(base.netloc)
            headers = {{"Authorization": "Bearer " + os.environ["LAMARCK_TOKEN"]}}
            server.request("DELETE", f"{{base.path}}/resources/{{number}}", headers=headers)
            print(server.getresponse().status)
        """
        return (await colony.wake(agent, task))["output"].split()

    assert await give_up("eve", index, 10**30) == ["404", "404"]
    assert await give_up("ada", store, index, store) == ["409", "200", "200"]
    assert buckets.deleted == ["index", "store"]
    assert await key_holders(colony) == ["ada"]


async def test_bad_declarations_and_pleas_are_refused(colony_with_ada, buckets):
    good = buckets.recipe("store")
    calls = [
        ("/resources", good | {"destroy": {"url": "file:///etc/passwd"}}),
        ("/resources", good | {"command": "rm -rf /"}),
        ("/resources", good | {"name": TOKEN}),
        ("/resources", good | {"depends_on": [999]}),
        ("/appeal", {"plea": ""}),
        ("/appeal", {"plea": "x" * 4001}),
        ("/resources", good),
    ]
    episode = await colony_with_ada.wake("ada", f"print(*[api(*each)[0] for each in {calls}])")
    *refused, accepted = map(int, episode["output"].split())
    assert accepted == 201 and all(400 <= status < 500 for status in refused)


async def test_the_sweep_takes_orphans_and_late_money_and_spares_the_living(colony):
    core = colony.parts.core
    for name in ("ada", "bo"):
        await colony.spawn(name, PUPPET)
        await colony.wake(name, KEEP_SECRETS)
    scratch = {path: path.read_bytes() for path in (colony.folder.state / "scratch").iterdir()}
    await colony.post("/agents/bo/kill")
    for path, content in scratch.items():  # As a restored backup would.
        path.write_bytes(content)
    for name in ("bo", "stranger"):
        core.genomes.private.save(name, {"diary": File(b"mine")})
    await colony.db.write(registry.register, kind=SANDBOX, ref="lost-run", agent=None)
    payment = {"source": OUTSIDE, "target": wallet("bo"), "amount": 5}
    await colony.db.write(transfer, key="late", kind=Kind.PAYMENT, **payment)

    swept = await colony.post("/sweep")
    kinds = sorted(each["kind"] for each in swept["orphans"])
    assert kinds == ["private", "private", "sandbox", "scratch"]
    store = ScratchStore(colony.folder.state)
    assert [store.exists(name) for name in ("ada", "bo")] == [True, False]
    assert [path.stem for path in colony.folder.private_files.iterdir()] == ["ada"]
    assert await balance(colony, "bo") == 0
    assert (await colony.post("/sweep"))["orphans"] == []


async def test_a_later_part_adds_its_own_kind_and_hook(colony):
    class Mailboxes:
        goes_last = False

        async def destroy(self, resource):
            boxes.discard(resource.ref)

        async def exists(self, resource):
            return resource.ref in boxes

    boxes, told, death = {"ada@", "bo@"}, [], colony.parts.death
    death.charon.add("test-mailbox", Mailboxes())
    death.reaper.on_death(lambda conn, agent: told.append(agent))
    with pytest.raises(ValueError, match="already"):
        death.charon.add(SANDBOX, Mailboxes())
    await colony.spawn("ada")
    await colony.db.write(registry.register, kind="test-mailbox", ref="ada@", agent="ada")
    await colony.post("/agents/ada/kill")
    assert (boxes, told) == ({"bo@"}, ["ada"])


@pytest.mark.slow
async def test_teardown_ends_a_colony_whose_server_is_down(colony_with_ada, buckets):
    colony = colony_with_ada
    await buckets.make(colony, "ada", "store")
    await colony.spawn("bo")
    await colony.post("/agents/bo/protect", on=True)
    await colony.add_jobs("prompt,answer,split\nq,a,work")
    await colony.post("/cull")
    await colony.stop()

    ended = await asyncio.to_thread(Command(colony.folder.root).json, "teardown")
    assert ended == {"killed": ["ada", "bo"], "left": [], "unlisted": []}
    assert buckets.deleted == ["store"] and colony.folder.stop_marker.exists()
    await colony.start()
    await colony.post("/start")
    await colony.parts.death.tick()
    assert len(await recorded(colony, "agent.born")) == 2
    assert await treasury(colony) == 20


@pytest.mark.slow
async def test_the_commands_say_what_is_left(colony_with_ada, buckets):
    colony, command = colony_with_ada, Command(colony_with_ada.folder.root)
    number = await buckets.make(colony, "ada", "store")
    buckets.broken = True

    def use():
        assert "store" in command("resources")
        command("protect", "ada")
        assert "protected by the owner" in command("cull", "--dry-run")
        assert command.json("cull", "--no-grace")["agents"][0]["fate"] == "safe"
        assert command.json("appeals") == []
        assert "no case 7" in command.fails("appeals", "spare", "7")
        assert "no agent" in command.fails("kill", "nobody")
        assert "HTTP 500" in command("kill", "ada")
        assert "HTTP 500" in command.fails("resources", "retry", number)
        assert "Not everything" in command.fails("teardown")
        command("resources", "resolve", number)
        assert command.json("resources") == []
        assert "Orphans found: 0" in command("resources", "sweep")

    await asyncio.to_thread(use)
