"""Mutation at real births, with a scripted model."""

import json

from lamarck_boot.scripted import Reply
from tests.support.births import KNOBS, recorded, refusal, work
from tests.support.colony import KEY_VARIABLE, PROVIDER_KEY, PUPPET

WITH_KNOBS = {"harness/harness.yaml": KNOBS}


async def fates(colony, name):
    return {m["operator"]: m["fate"] for m in await colony.get(f"/agents/{name}/mutations")}


async def record_of(colony, operator):
    return next(o for o in await colony.get("/mutations") if o["operator"] == operator)


async def test_a_turned_knob_reaches_the_child_and_is_judged_by_its_work(colony):
    await colony.spawn("ada", PUPPET, WITH_KNOBS)
    child = await colony.spawn("bo", parent="ada", operator="knob")
    assert child["origin"] == "knob pace: slow → fast"
    assert (await colony.wake("bo", "print(WAKE['knobs']['pace'])"))["output"] == "fast\n"
    assert (await colony.genome("ada"))["harness/harness.yaml"] == KNOBS
    assert (await record_of(colony, "knob")).items() >= {"kept": 1, "better": 0}.items()
    await work(colony, "ada", ["no", "no", "yes"])
    await work(colony, "bo", ["yes"] * 3)
    assert (await record_of(colony, "knob")).items() >= {"better": 1, "not_better": 0}.items()

    await colony.spawn("stranger", PUPPET, WITH_KNOBS)
    crossed = await colony.spawn("cy", parent="stranger", operator="crossover")
    assert crossed["origin"] == "crossover: knobs from bo"
    assert "fast" in (await colony.genome("cy"))["harness/harness.yaml"].partition("choices")[0]


async def test_siblings_try_different_values_and_a_seed_repeats_a_draw(colony):
    manifest = {"harness/harness.yaml": "knobs: {n: {value: 0, choices: [0, 1, 2, 3]}}"}
    origins = []
    for parent in ("ada", "bo"):
        await colony.spawn(parent, PUPPET, manifest)
        first = await colony.spawn(f"{parent}1", parent=parent, operator="knob", random_seed=7)
        origins.append(first["origin"])
    assert origins[0] == origins[1]
    for name in ("ada2", "ada3"):
        origins.append((await colony.spawn(name, parent="ada", operator="knob"))["origin"])
    assert len(set(origins)) == 3


async def test_a_mutation_that_fails_the_self_test_is_dropped_and_the_birth_goes_on(colony):
    fussy = PUPPET.replace("    chat()\n", "    assert WAKE['knobs']['pace'] == 'slow'; chat()\n")
    await colony.spawn("ada", fussy, WITH_KNOBS)
    assert (await colony.spawn("bo", parent="ada", operator="knob"))["origin"] == "no mutation"
    assert (await colony.genome("bo"))["harness/harness.yaml"] == KNOBS
    assert await fates(colony, "bo") == {"knob": "failed_self_test"}
    assert (await record_of(colony, "knob"))["dropped"] == 1


async def test_a_patch_is_aimed_at_work_failures_and_paid_by_the_treasury(colony):
    await colony.spawn("ada", PUPPET)
    await colony.add_jobs("prompt,answer,split\nhidden question,hidden answer,sealed\n")
    await work(colony, "ada", ["a wrong guess"])
    old = 'exec(WAKE["task"] or "")'
    edit = {"path": "harness/main.py", "old": old, "new": f"print('patched')  # {PROVIDER_KEY}"}
    colony.script.reply = lambda request: Reply(json.dumps({"reason": "why not", "edits": [edit]}))

    assert (await colony.spawn("bo", parent="ada", operator="patch"))[
        "origin"
    ] == "patch to main.py"
    [request] = colony.model.requests
    assert "a wrong guess" in request.text and "hidden" not in request.text
    assert (await colony.wake("bo"))["output"] == "patched\n"
    assert PROVIDER_KEY not in (await colony.genome("bo"))["harness/main.py"]
    assert {(await colony.show(name))["spent"] for name in ("ada", "bo")} == {"0.00"}
    [event] = await recorded(colony, "mutation.kept")
    assert event.text == "why not" and "why not" not in str(event.facts)


async def test_a_birth_makes_one_model_call_at_most_and_survives_a_useless_reply(colony):
    await colony.spawn("ada", PUPPET, {"harness/prompts/system.md": "Be brief."})
    assert (await colony.spawn("bo", parent="ada", mutate=True))["origin"] == "no mutation"
    assert len(colony.model.requests) == 1
    assert list((await fates(colony, "bo")).values()).count("unusable") == 1

    colony.script.reply = lambda request: Reply('{"text": "Be bold."}')
    await colony.spawn("cy", parent="ada", operator="soul")
    assert (await colony.genome("cy"))["SOUL.md"] == "Be bold.\n"


async def test_a_model_without_tools_is_not_asked_to_write(start_colony):
    colony = await start_colony({"models": {"default": {"tools": False}}})
    await colony.spawn("ada", PUPPET, {"harness/prompts/system.md": "Be brief."})
    await colony.spawn("bo", parent="ada", mutate=True)
    assert set(await fates(colony, "bo")) == {"knob", "model", "crossover"}
    assert not colony.model.requests
    await colony.spawn("cy", parent="ada", operator="prompt")
    assert len(colony.model.requests) == 1


async def test_a_change_of_model_stays_among_the_owners_aliases(start_colony, model):
    cheap = {"base_url": f"{model.url}/v1", "name": "small", "key_env": KEY_VARIABLE}
    colony = await start_colony({"models": {"cheap": cheap | {"price": {"input": 1, "output": 1}}}})
    await colony.spawn("ada", PUPPET, {"config.yaml": "model: made-up\nother: 1\n"})
    child = await colony.spawn("bo", parent="ada", operator="model")
    assert child["origin"] == "model: default → cheap"
    assert (await colony.genome("bo"))["config.yaml"] == "model: cheap\nother: 1\n"


async def test_no_mutation_touches_a_harness_whose_edits_are_held(start_colony):
    colony = await start_colony({"population": {"births": {"mutation": {"operators": ["knob"]}}}})
    await colony.spawn("ada", PUPPET, WITH_KNOBS, seed=5)
    await colony.post("/agents/ada/auto-apply", on=False)
    await colony.wake("ada", "open('harness/main.py', 'a').write('# proposed')")
    assert "held for you" in await refusal(colony, name="bo", parent="ada", operator="knob")
    child = await colony.parts.births.nursery.breed("ada")
    assert (child.origin, child.auto_apply_patches) == ("no mutation", False)
    assert (await colony.genome(child.name))["harness/main.py"] == PUPPET

    await colony.post("/agents/ada/auto-apply", on=True)
    assert (await colony.spawn("bo", parent="ada", mutate=True))["origin"].startswith("knob")
