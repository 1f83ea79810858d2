import itertools
import json

import pytest

from lamarck.jobs import catalogue
from lamarck.jobs.checkers.families import family_of
from lamarck.jobs.records import CheckerFailed, Split
from lamarck_boot.scripted import Reply
from lamarck_gateway.models.settings import ModelSettings
from tests.support.colony import KEY_VARIABLE, harness
from tests.support.jobs import add_rows, check, editing, write


def reasons(report):
    return {each["id"]: each["reason"] for each in report["quarantined"]}


async def test_unsound_checks_are_quarantined_on_import_with_the_reason(colony):
    function = {"entry_point": "f", "answer": "def f(): return 1"}
    rows = {
        "fine": ({"answer": "3.5", "checker": "numeric"}, None),
        "no-reference": ({"must_contain": "yes"}, None),
        "words": ({"answer": "three", "checker": "numeric"}, "not a number"),
        "anything": (
            {"answer": ".*", "checker": "pattern"},
            "empty or untouched submission passes",
        ),
        "torn": ({"answer": "(", "checker": "pattern"}, "not valid RE2"),
        "at-odds": ({"answer": "no", "must_contain": "yes"}, "reference fails"),
        "wrong": (function | {"test": "assert f() == 2"}, "reference does not pass"),
        "idle": (function | {"test": "assert True"}, "No call"),
        "dice": (
            function | {"answer": "import os\ndef f(): return os.urandom(9)", "inputs": [[]]},
            "reference fails",
        ),
        "no-judge": ({"rubric": "Is kind."}, "needs a judge"),
    }
    report = await add_rows(
        colony, *({"id": id, "prompt": id} | row for id, (row, _) in rows.items())
    )
    found = reasons(report)
    assert found.keys() == {id for id, (_, reason) in rows.items() if reason}
    assert all(rows[id][1] in found[id] for id in found), found
    assert reasons(await colony.post("/jobs/audit")) == found

    assert [job.id for job in await colony.db.read(catalogue.of_split, Split.WORK)] == [
        "fine",
        "no-reference",
    ]
    await colony.spawn("ada", harness("print([job['id'] for job in WAKE['jobs']])"))
    assert (await colony.wake("ada"))["output"].strip() == "['fine', 'no-reference']"
    refused = await colony.http.post("/agents/ada/wake", json={"job": "words"})
    assert refused.status_code == 409 and "quarantined" in refused.text


async def test_a_quarantined_job_is_mended_by_adding_it_again(colony):
    row = {"prompt": "Half of 7?", "checker": "numeric"}
    assert reasons(await add_rows(colony, row | {"answer": "3,5"}))
    report = await add_rows(colony, row | {"answer": "3.5"})
    assert (report["added"], report["quarantined"]) == (1, [])
    assert [job["status"] for job in await colony.get("/jobs")] == ["open"]
    assert (await add_rows(colony, row | {"answer": "4"}))["rejected"] == 1


async def test_a_command_must_be_able_to_fail_and_to_run(colony, tmp_path):
    commands = {"fine": "test -f done", "passes": "true", "missing": "no-such-runner"}
    commands |= {"unsolved": "test -f other", "uninstallable": "false"}
    for name, command in commands.items():
        write(
            tmp_path / "jobs" / name, {"instruction.md": name, "job.toml": f"command = '{command}'"}
        )
    write(
        tmp_path / "jobs",
        {
            "unsolved/solution/done": "",
            "uninstallable/job.toml": "command = 'false'\ninstall = 'echo no index; false'",
        },
    )
    found = reasons(await colony.post("/jobs/folders", path=str(tmp_path / "jobs")))
    expected = {
        "passes": "passes",
        "missing": "cannot be run",
        "unsolved": "reference fails",
        "uninstallable": "no index",
    }
    assert found.keys() == expected.keys()
    assert all(expected[name] in found[name] for name in found), found


async def test_work_that_a_stop_left_unchecked_is_paid_after_a_restart(colony, tmp_path):
    folder = write(
        tmp_path / "job", {"instruction.md": "Do it.", "job.toml": "command = 'test -f done'"}
    )
    await colony.post("/jobs/folders", path=str(folder), bounty="0.5")
    await colony.spawn("ada", harness(editing({"done": ""})))
    examiner = colony.parts.jobs.examiner
    collect = examiner.submission

    async def then_stop(*arguments):
        await colony.post("/stop")
        return await collect(*arguments)

    object.__setattr__(examiner, "submission", then_stop)
    await colony.wake("ada", job="job")
    assert float((await colony.show("ada"))["earned"]) == 0
    await colony.post("/start")
    await colony.stop()
    await colony.start()
    await colony.parts.waker.catch_up()
    assert float((await colony.show("ada"))["earned"]) == 0.5


@pytest.fixture
async def judged(start_colony, model):
    def named(name):
        return {
            "base_url": f"{model.url}/v1",
            "name": name,
            "key_env": KEY_VARIABLE,
            "price": {"input": 1, "output": 1},
        }

    models = {
        "default": {"name": "claude-small"},
        "kin": named("claude-large"),
        "other": named("qwen3"),
    }
    return await start_colony({"models": models, "jobs": {"judge": "other"}})


async def test_a_rubric_is_judged_by_another_family_and_labelled_soft(judged, script):
    await add_rows(judged, {"id": "j", "prompt": "Greet me."} | {"rubric": "Says ahoy."})
    for said, passed in [("It says ahoy.\n**PASS**", True), ("PASS would need ahoy.\nFAIL", False)]:
        script.reply = lambda request, said=said: Reply(said)
        checked = await check(judged, "j", "Hello.\nPASS")
        assert (checked.passed, checked.soft) == (passed, True)
        assert "soft evidence" in checked.feedback and "ahoy" not in checked.feedback
    assert "qwen3" in repr(judged.model.requests[-1])

    script.reply = lambda request: Reply("Hard to say.")
    with pytest.raises(CheckerFailed, match="PASS or FAIL"):
        await check(judged, "j", "Hello.")
    await judged.set("jobs.judge", "kin")
    with pytest.raises(CheckerFailed, match="own family"):
        await check(judged, "j", "Hello.")


async def test_an_agent_that_asks_the_judges_model_earns_nothing(judged, script):
    script.reply = lambda request: Reply("PASS")
    await add_rows(judged, {"id": "j", "prompt": "Greet me.", "rubric": "Is kind."}, bounty="0.5")
    for name, earned in [("other", 0), ("kin", 0.5)]:
        await judged.spawn(
            name, harness(f"chat(model={name!r})\napi('/submit', {{'answer': 'Hi'}})")
        )
        await judged.wake(name, job="j")
        assert float((await judged.show(name))["earned"]) == earned


async def test_a_check_that_does_not_repeat_is_quarantined(judged, script):
    verdicts = itertools.cycle(["PASS", "FAIL"])
    script.reply = lambda request: Reply(next(verdicts))
    row = {
        "id": "j",
        "prompt": "Greet me.",
        "rubric": "Is kind.",
        "answer": "Hello.",
        "checker": "rubric",
    }
    assert "does not repeat" in reasons(await add_rows(judged, row))["j"]
    script.reply = lambda request: Reply("PASS")
    assert await judged.post("/jobs/audit", ids=["j"]) == {"audited": 1, "quarantined": []}
    assert json.dumps(await judged.get("/jobs")).count('"open"') == 1


def test_a_family_does_not_depend_on_who_serves_the_model():
    names = [
        "o3-mini",
        "openai/gpt-oss-20b",
        "us.anthropic.claude-x",
        "meta-llama/Llama-3",
        "house-model-2",
    ]
    families = [family_of(ModelSettings(name=name)) for name in names]
    assert families == ["openai", "openai", "anthropic", "meta", "house"]
