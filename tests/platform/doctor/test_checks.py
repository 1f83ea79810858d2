import json

from lamarck_boot.scripted import Reply
from tests.support.colony import make_colony
from tests.support.command import Command

COUNTING = ", ".join(map(str, range(1, 101)))


async def states(colony):
    checks = await colony.post("/doctor")
    return {check["name"]: (check["state"], check["detail"]) for check in checks}


async def test_a_sound_colony_passes_and_says_what_it_runs_on(colony, script):
    script.reply = lambda request: Reply(COUNTING)
    found = await states(colony)
    assert "failed" not in [state for state, _ in found.values()]
    assert found["sandbox"] == ("ok", "bubblewrap, as sandbox.driver says.")
    assert found["model default"] == ("ok", "default answers and honours the output cap.")

    await colony.set("sandbox.limits", "watched")
    assert (await states(colony))["limits"][0] == "note"


async def test_a_model_that_ignores_its_cap_fails_and_can_be_resumed(colony, script):
    script.reply = lambda request: Reply(COUNTING, ignore_cap=True, output_tokens=50_000)
    assert "cap_field" in (await states(colony))["model default"][1]
    script.reply = lambda request: Reply(COUNTING)

    state, detail = (await states(colony))["model default"]
    assert state == "failed" and "lamarck models resume default" in detail
    assert [pause["alias"] for pause in await colony.get("/models/paused")] == ["default"]

    await colony.post("/models/resume", alias="default")
    assert (await states(colony))["model default"][0] == "ok"


async def test_each_fault_comes_with_its_fix_and_nothing_is_spent(colony, model):
    await colony.set("models.default.key_env", "A_KEY_THAT_IS_NOT_SET")
    await colony.set("sandbox.driver", "kubernetes")
    await colony.post("/stop")
    colony.folder.constitution.write_text("")
    found = await states(colony)
    fixes = {
        "settings": "constitution.md",
        "kill switch": "lamarck start",
        "sandbox": "sandbox.driver",
        "model default": "A_KEY_THAT_IS_NOT_SET",
    }
    assert found.keys() == fixes.keys()
    assert all(found[name][0] == "failed" and fix in found[name][1] for name, fix in fixes.items())
    assert not model.requests


def test_the_command_exits_non_zero_on_a_failure(tmp_path, model):
    folder = make_colony(tmp_path / "colony", model.url)
    lamarck, sound = Command(folder.root), folder.settings.read_text()
    folder.settings.write_text(sound + "sandbx: {}\n")
    failed = lamarck.run("doctor", "--json")
    assert (failed.returncode, failed.stderr) == (1, "Failed: settings.\n")
    assert "did you mean sandbox" in json.loads(failed.stdout)["checks"][0]["detail"]

    folder.settings.write_text(sound)
    assert "model default" in lamarck("doctor")
