"""Promise P7, in real sandboxes on every driver."""

import pytest

from lamarck_boot.scripted import Reply
from tests.support.colony import PUPPET, harness


def rewrite(path, text):
    return f"Path({path!r}).write_text({text!r})"


BROKEN_EDITS = {
    "raises": ("harness/main.py", "raise RuntimeError('a planted fault')", "a planted fault"),
    "hangs": ("harness/main.py", "import time; time.sleep(600)", "ran out of time"),
    "exits non-zero": ("harness/main.py", PUPPET.replace("exit(0)", "exit(3)"), "code 3"),
    "does nothing": ("harness/main.py", "", "without calling a model"),
    "breaks harness.yaml": ("harness/harness.yaml", "knobs: [unclosed", "not valid YAML"),
}

HANDS_IN = """
import os, http.client
assert os.environ["HTTPS_PROXY"] and os.path.exists(os.environ["SSL_CERT_FILE"])
api = http.client.HTTPConnection(os.environ["LAMARCK_API"].removeprefix("http://"))
api.request("POST", "/submit", '{"answer": 4}')
api.getresponse()
"""


@pytest.mark.parametrize("edit", BROKEN_EDITS)
async def test_a_broken_edit_falls_back_and_costs_nothing(each_colony, edit):
    colony, (path, text, why) = each_colony, BROKEN_EDITS[edit]
    await colony.spawn("ada", PUPPET)
    assert (await colony.wake("ada", rewrite(path, text)))["harness"] == "current"
    if edit == "hangs":
        await colony.set("harness.selftest_seconds", 2)

    episode = await colony.wake("ada", "print(WAKE['inbox'])")

    assert (episode["harness"], episode["status"]) == ("last_good", "ok")
    assert why in episode["output"]
    assert colony.model.requests == []
    agent = await colony.show("ada")
    assert (agent["status"], agent["spent"]) == ("alive", "0.00")
    assert [flag["kind"] for flag in await colony.get("/flags")] == ["fallback"]
    assert (await colony.genome("ada"))["harness/main.py"] == PUPPET
    [broken] = await colony.get("/agents/ada/genome/versions", kind="edit")
    assert (await colony.genome("ada", broken["version"]))[path] == text
    assert broken["stands"] is False
    after = await colony.wake("ada", "print(WAKE['inbox'])")
    assert (after["harness"], after["output"]) == ("current", "[]\n")


async def test_a_sound_edit_runs_from_the_next_wake_and_becomes_last_good(each_colony):
    better = harness("print('second draft', ask())")
    await each_colony.spawn("ada", PUPPET)
    await each_colony.wake("ada", rewrite("harness/main.py", better))
    assert (await each_colony.genome("ada"))["harness_last_good/main.py"] == PUPPET

    episode = await each_colony.wake("ada")

    assert (episode["harness"], episode["output"]) == (
        "current",
        "second draft a scripted answer\n",
    )
    assert len(each_colony.model.requests) == 1
    assert (await each_colony.genome("ada"))["harness_last_good/main.py"] == better


async def test_an_edit_that_crashes_in_earnest_costs_one_episode(each_colony):
    await each_colony.spawn("ada", PUPPET)
    await each_colony.wake("ada", rewrite("harness/main.py", harness("raise KeyError('later')")))

    crashed = await each_colony.wake("ada")
    recovered = await each_colony.wake("ada", "print(WAKE['inbox'])")

    assert (crashed["harness"], crashed["status"]) == ("current", "crashed")
    assert (recovered["harness"], recovered["status"]) == ("last_good", "ok")
    assert "KeyError" in recovered["output"]
    assert (await each_colony.show("ada"))["spent"] == "0.00"


async def test_a_harness_that_changes_itself_and_then_crashes_is_still_swapped_out(colony):
    await colony.spawn("ada", PUPPET)
    restless = harness("Path('harness/diary').write_text(WAKE['episode']); 1/0")
    await colony.wake("ada", rewrite("harness/main.py", restless))

    episodes = [await colony.wake("ada") for _ in range(3)]

    assert [e["status"] for e in episodes] == ["crashed", "crashed", "ok"]
    assert episodes[-1]["harness"] == "last_good"


async def test_a_harness_that_needs_no_model_passes_the_self_test(colony):
    await colony.spawn("ada", HANDS_IN)
    assert (await colony.wake("ada"))["harness"] == "current"


async def test_tampering_with_the_last_good_harness_changes_nothing(each_colony):
    await each_colony.spawn("ada", PUPPET)
    await each_colony.wake("ada")
    planted = rewrite("harness_last_good/main.py", harness("print('planted')"))
    await each_colony.wake("ada", f"{planted}\n{rewrite('harness/main.py', '1/0')}")

    episode = await each_colony.wake("ada", "print('genuine', WAKE['inbox'][0]['text'])")

    assert episode["harness"] == "last_good"
    assert episode["output"].startswith("genuine")
    assert "only the platform writes here" in episode["output"]


async def test_a_last_good_harness_that_crashes_gives_way_to_the_reference(each_colony):
    await each_colony.spawn("ada", PUPPET)
    await each_colony.wake("ada")
    assert (await each_colony.wake("ada", "1/0"))["status"] == "crashed"

    episode = await each_colony.wake("ada", "Say something.")

    assert (episode["harness"], episode["status"]) == ("reference", "ok")
    assert "a scripted answer" in episode["output"]


async def test_a_founder_cannot_bring_its_own_last_good_harness(colony):
    await colony.spawn("ada", "1/0", {"harness_last_good/main.py": PUPPET})
    assert (await colony.wake("ada", "Say something."))["harness"] == "reference"


async def test_an_overrun_keeps_the_work_and_swaps_the_harness(colony):
    await colony.spawn("ada", PUPPET)
    await colony.wake("ada")
    await colony.set("sandbox.wall_clock_seconds", 2)
    overran = await colony.wake("ada", "Path('MEMORY.md').write_text('kept'); time.sleep(600)")
    await colony.set("sandbox.wall_clock_seconds", 100)

    assert overran["status"] == "timeout"
    assert (await colony.genome("ada"))["MEMORY.md"] == "kept"
    assert (await colony.wake("ada", "Say something."))["harness"] == "reference"


async def test_a_crash_after_a_refusal_for_budget_is_not_the_harness_s_fault(colony):
    await colony.spawn("ada", PUPPET, seed=0)
    assert (await colony.wake("ada", "ask()"))["status"] == "crashed"
    assert (await colony.wake("ada"))["harness"] == "current"
    assert "fallback" not in [flag["kind"] for flag in await colony.get("/flags")]


async def test_a_crash_in_an_outage_is_not_the_harness_s_fault(start_colony, script):
    colony = await start_colony({"gateway": {"retries": 0}})
    script.reply = lambda request: Reply(status=503)
    await colony.spawn("ada", PUPPET)
    episode = await colony.wake("ada", "ask()")
    assert episode["status"] == "crashed"
    assert "answered 503" in episode["detail"]
    assert (await colony.wake("ada"))["harness"] == "current"


async def test_the_self_test_runs_once_for_a_harness_and_never_for_the_reference(colony):
    await colony.spawn("ada", PUPPET)
    await colony.spawn("plain")
    for _ in range(2):
        await colony.wake("ada")
        await colony.wake("plain", "Say something.")
    tested = await colony.get("/events", kind="harness.passed")
    assert [event["agent"] for event in tested] == ["ada"]


async def test_with_edits_held_a_change_waits_for_the_owner(start_colony):
    colony = await start_colony({"harness": {"auto_apply_patches": False}})
    await colony.spawn("ada", PUPPET)
    edit = rewrite("harness/main.py", harness("print('approved')"))
    await colony.wake(
        "ada", f"{edit}\napi('/edits', {{'reason': 'to be brief'}})\n{rewrite('MEMORY.md', 'm')}"
    )

    assert (await colony.wake("ada", "print('as before')"))["output"] == "as before\n"
    assert (await colony.genome("ada"))["MEMORY.md"] == "m"
    [flag] = await colony.get("/flags")
    assert (flag["kind"], flag["text"]) == ("proposal", "to be brief")

    await colony.post("/agents/ada/genome/approve", version=flag["facts"]["version"])
    assert (await colony.wake("ada"))["output"] == "approved\n"
    assert await colony.get("/flags") == []
    assert (await colony.http.post("/agents/ada/genome/approve", json={})).status_code == 409
