import asyncio
import json
from decimal import Decimal

import pytest

from lamarck.genomes import layout, template
from lamarck.population.births import ancestry, requests, rules
from lamarck.population.births.order import Refused
from lamarck_boot.scripted import Reply
from tests.support.births import ASK_FOR_CHILD, KNOBS, balance, names, recorded
from tests.support.colony import KEY_VARIABLE, PUPPET

UNMUTATED = {"mutation": {"operators": []}}
EDIT = "open('harness/main.py', 'a').write('\\nprint(\"edited, jo@acme.com\")\\n')"


def population(births=None, **settings):
    return {"population": {"births": UNMUTATED | (births or {}), **settings}}


async def obstacle(colony, name):
    return await colony.db.read(rules.obstacle, name, await colony.parts.core.settings.current())


async def harness_of(colony, name, folder=layout.HARNESS):
    return layout.inside(await colony.parts.genomes.files(name), folder)


async def test_a_child_starts_with_its_parents_edited_harness(each_colony):
    colony = each_colony
    await colony.spawn("ada", PUPPET)
    await colony.wake("ada", EDIT)
    before, head = await balance(colony, "ada"), await colony.parts.genomes.at("ada")

    child = await colony.spawn("bo", parent="ada")
    assert (child["parent"], child["generation"], child["origin"]) == ("ada", 1, "no mutation")
    assert Decimal(child["balance"]) == before - await balance(colony, "ada") > 0
    assert (await colony.show("ada"))["spent"] == "0.00"
    for folder in (layout.HARNESS, layout.LAST_GOOD):
        assert await harness_of(colony, "bo", folder) == await harness_of(colony, "ada", folder)
    first = await colony.parts.genomes.at("bo")
    assert await colony.parts.core.genomes.parent_of(first.commit) == head.commit
    assert [event.agent for event in await recorded(colony, "harness.passed")] == ["ada", "bo"]

    woken = await colony.wake("bo")
    assert (woken["harness"], woken["output"]) == ("current", "edited, jo@acme.com\n")
    assert not colony.model.requests


@pytest.mark.parametrize(
    "source",
    ["raise SystemExit(1)", PUPPET.replace('exec(WAKE["task"] or "")', "sys.exit(1)")],
    ids=["fails its self-test", "crashed in an episode"],
)
async def test_a_child_of_a_broken_harness_gets_the_last_good_one(colony, source):
    await colony.spawn("ada", PUPPET)
    await colony.wake("ada", f"Path('harness/main.py').write_text({source!r})")
    if "selftest" in source:
        assert (await colony.wake("ada"))["status"] == "crashed"
    await colony.spawn("bo", parent="ada")
    assert (await colony.genome("bo"))["harness/main.py"] == PUPPET
    woken = await colony.wake("bo", "print(WAKE['inbox'])")
    assert woken["harness"] == "current"
    assert "holds the last good harness" in woken["output"]


async def test_with_no_good_harness_a_child_gets_the_reference(colony):
    await colony.spawn("ada", "raise SystemExit(1)")
    await colony.spawn("bo", parent="ada")
    assert await harness_of(colony, "bo") == template.reference_harness()


async def test_a_harness_that_needs_its_packages_is_tested_beside_its_parents(colony):
    await colony.spawn("ada", PUPPET)
    # The package is put where the bootloader would install it, as no index can be reached here.
    await colony.wake(
        "ada",
        """
        Path('/scratch/packages').mkdir(exist_ok=True)
        Path('/scratch/packages/needed.py').write_text('')
        Path('bootstrap/requirements.txt').write_text('needed')
        Path('harness/main.py').write_text('import needed\\n' + Path('harness/main.py').read_text())
        """,
    )
    await colony.spawn("bo", parent="ada")
    assert (await colony.genome("bo"))["harness/main.py"].startswith("import needed")
    await colony.spawn("cy", parent="ada", files={"bootstrap/requirements.txt": ""})
    assert (await colony.genome("cy"))["harness/main.py"] == PUPPET


async def test_an_agent_asks_and_its_child_gets_all_but_what_is_private(start_colony):
    colony = await start_colony(population())
    await colony.spawn("ada", PUPPET, {"LESSONS.md": "- hard won\n"}, seed=1)
    asked = await colony.wake(
        "ada",
        """
        print(api('/children', {'name': 'bo', 'seed': '0.4', 'unfinished': ['map\\nthe cave'],
                                'letter': 'Dear bo, ' + os.environ['LAMARCK_TOKEN']})[0])
        Path('workspace/.private').mkdir(exist_ok=True)
        Path('workspace/.private/diary').write_text('for ' + 'my eyes')
        Path('/scratch/big').write_text('for ' + 'my eyes')
        Path('workspace/run.log').write_text('for ' + 'my eyes')
        Path('workspace/shop.py').write_text('pass')
        Path('MEMORY.md').write_text('- jo@acme.com pays 1234567890')
        Path('LESSONS.md').unlink()
        """,
    )
    assert asked["output"] == "202\n"
    await colony.parts.births.nursery.carry_out("ada")
    assert await names(colony) == ["ada", "bo"]
    assert (await balance(colony, "ada"), await balance(colony, "bo")) == (
        Decimal("0.6"),
        Decimal("0.4"),
    )

    genome = await colony.genome("bo")
    assert genome["MEMORY.md"] == "- [email] pays 1234567890"
    assert genome["LESSONS.md"] == "- hard won\n"
    assert genome["IDEAS.md"].endswith("Left unfinished by ada\n- map the cave\n")
    assert "ada.1" in genome["history.jsonl"] and "workspace/shop.py" in genome
    assert "- ada (founder" in genome["ANCESTRY.md"]
    woken = await colony.wake(
        "bo",
        """
        files = [p for top in ('/genome', '/scratch') for p in Path(top).rglob('*') if p.is_file()]
        found = [p.name for p in files if b'for my' + b' eyes' in p.read_bytes() or '.git' in p.parts]
        print(json.dumps([len(files), found, WAKE['inbox']]))
        """,
    )
    searched, found, inbox = json.loads(woken["output"])
    assert searched > 5 and not found
    [letter] = [message["text"] for message in inbox if message["kind"] == "letter"]
    assert letter.startswith("Dear bo") and "lmk_" not in letter


async def test_a_standing_colony_allows_one_child_in_72_hours(start_colony, clock):
    colony = await start_colony(population(preset="standing"), clock=clock)
    await colony.spawn("ada", PUPPET, seed=5)
    assert json.loads((await colony.wake("ada", ASK_FOR_CHILD))["output"])[0] == 202
    await colony.parts.births.nursery.carry_out("ada")
    assert await names(colony) == ["ada", "ada-2"]

    clock.advance(71 * 3600)
    status, reply = json.loads((await colony.wake("ada", ASK_FOR_CHILD))["output"])
    assert status == 409 and "1 more hours" in reply["error"]["message"]
    assert "more hours" in await obstacle(colony, "ada-2")
    clock.advance(3600)
    assert await obstacle(colony, "ada") is None
    for name in ("owners-first", "owners-second"):
        await colony.spawn(name, parent="ada")


async def test_an_experiment_counts_the_cooldown_in_episodes(start_colony):
    colony = await start_colony(population({"cooldown_episodes": 1}))
    await colony.spawn("ada", PUPPET, seed=5)
    await colony.parts.births.nursery.breed("ada")
    with pytest.raises(Refused, match="1 more episodes"):
        await colony.parts.births.nursery.breed("ada")
    await colony.wake("ada")
    assert await obstacle(colony, "ada") is None


async def test_births_at_once_cannot_pass_the_cap(start_colony):
    colony = await start_colony(population(max_alive=4))
    for name in ("a", "b", "c"):
        await colony.spawn(name, PUPPET, seed=1)
    births = (colony.parts.births.nursery.breed(name) for name in "abc")
    results = await asyncio.gather(*births, return_exceptions=True)
    assert sorted(type(result).__name__ for result in results) == ["Agent", "Refused", "Refused"]
    assert sum([await balance(colony, name) for name in await names(colony)]) == 3


async def test_the_poor_the_suspended_and_a_full_lineage_may_not_breed(start_colony):
    colony = await start_colony(population({"cooldown_episodes": 0, "max_per_lineage": 2}))
    await colony.spawn("poor", seed="0.000001")
    await colony.spawn("ada", seed=5)
    await colony.set("population.preset", "standing")
    assert "A newborn needs" in await obstacle(colony, "poor")
    await colony.post("/agents/ada/suspend")
    assert "suspended" in await obstacle(colony, "ada")
    await colony.post("/agents/ada/resume")
    await colony.parts.births.nursery.breed("ada")
    assert "max_per_lineage" in await obstacle(colony, "ada")


async def test_in_an_experiment_the_treasury_pays_for_a_poor_parents_bred_child(colony):
    await colony.spawn("poor", PUPPET, seed="0.000001")
    assert "A newborn needs" in (await colony.wake("poor", ASK_FOR_CHILD))["output"]
    await colony.set("population.births.mutation.operators", "[]")
    child = await colony.parts.births.nursery.breed("poor")
    assert await balance(colony, child.name) == Decimal("0.25")
    assert await balance(colony, "poor") == Decimal("0.000001")


async def test_no_genome_is_bred_twice(start_colony):
    births = {"cooldown_episodes": 0, "mutation": {"operators": ["knob"]}}
    colony = await start_colony(population(births))
    await colony.spawn("ada", PUPPET, {"harness/harness.yaml": KNOBS}, seed=5)
    first, second = [await colony.parts.births.nursery.breed("ada") for _ in range(2)]
    assert (first.origin, second.origin) == ("knob pace: slow → fast", "no mutation")


async def test_a_request_is_checked_again_when_it_is_carried_out(start_colony):
    colony = await start_colony(population())
    await colony.spawn("ada", PUPPET, seed=1)
    await colony.wake("ada", "assert api('/children', {'seed': 1})[0] == 202; ask()")
    await colony.parts.births.nursery.carry_out("ada")
    assert await names(colony) == ["ada"]
    assert await colony.db.read(requests.pending, "ada") is None
    assert "was refused" in (await colony.wake("ada", "print(WAKE['inbox'])"))["output"]


async def test_bad_requests_are_refused_at_once(start_colony):
    colony = await start_colony(population())
    await colony.spawn("ada", PUPPET, seed=1)
    woken = await colony.wake(
        "ada",
        """
        bodies = [{'name': 'ada'}, {'name': 'a/b'}, {'name': os.environ['LAMARCK_TOKEN']},
                  {'seed': 2}, {'seed': 0}, {'seed': -1}, {'parent': 'other'},
                  {'letter': 'x' * 8001}, {'unfinished': ['x'] * 21}]
        print([api('/children', body)[0] for body in bodies])
        """,
    )
    assert json.loads(woken["output"]) == [409, 400, 400, 409, 409, 422, 422, 422, 422]
    assert await colony.parts.births.nursery.carry_out_pending() == []


async def test_ancestry_stays_small_at_any_depth(colony):
    await colony.spawn("g0")
    for depth in range(1, 15):
        await colony.spawn(f"g{depth}", parent=f"g{depth - 1}")
    lines = [x for x in (await colony.genome("g14"))["ANCESTRY.md"].splitlines() if x[:1] == "-"]
    expected = [f"g{depth}" for depth in range(13, 13 - ancestry.NEAREST, -1)]
    assert [line.split()[1] for line in lines] == [*expected, "...", "g0"]
    assert lines[-2] == "- ... 5 more ..."


async def test_a_model_sums_up_the_ancestry_and_its_silence_stops_nothing(start_colony):
    settings = population({"ancestry_model": "default"}) | {"gateway": {"retries": 0}}
    colony = await start_colony(settings)
    await colony.spawn("ada", files={"LESSONS.md": "- measure twice\n"})
    assert not colony.model.requests
    colony.script.reply = lambda request: Reply("They\n- measured. " * 150)
    await colony.spawn("bo", parent="ada")
    assert "measure twice" in colony.model.requests[0].text
    assert (await colony.show("ada"))["spent"] == "0.00"
    colony.script.reply = lambda request: Reply(status=500)
    await colony.spawn("cy", parent="bo")
    text = (await colony.genome("cy"))["ANCESTRY.md"]
    assert "- bo (" in text and "They - measured." in text
    assert len(text) < 2500


async def test_a_standing_colony_has_its_cheapest_model_write_ancestry(start_colony, model):
    cheap = {"api": "openai", "base_url": f"{model.url}/v1", "name": "small"}
    cheap |= {"key_env": KEY_VARIABLE, "price": {"input": 0.1, "output": 0.2}}
    births = {"cooldown_hours": 0, "mutation": {"operators": []}}
    settings = {"population": {"preset": "standing", "births": births}, "models": {"cheap": cheap}}
    colony = await start_colony(settings)
    colony.script.reply = lambda request: Reply(f"summed up by {request.body['model']}")
    await colony.spawn("ada", seed=5)

    async def ancestry():
        child = await colony.parts.births.nursery.breed("ada")
        return (await colony.genome(child.name))["ANCESTRY.md"]

    assert "summed up by small" in await ancestry()
    await colony.set("population.births.ancestry_model", "false")
    assert "summed up" not in await ancestry()
