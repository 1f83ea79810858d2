import json
import re

import pytest

from lamarck.demo import setting
from lamarck.jobs.generators import generate
from lamarck.jobs.settings import GeneratorSettings
from lamarck.search.unseen import _FIRST_POSITION
from lamarck_boot.scripted import Reply
from tests.support.colony import KEY_VARIABLE, PROVIDER_KEY
from tests.support.command import Command

UNSEEN = 5


@pytest.fixture
def lamarck(tmp_path):
    return Command(tmp_path)


def tasks(start, count):
    generators = [GeneratorSettings(dataset=name) for name in setting.DATASETS]
    return [job for each in generators for job in generate(each, start, count)]


def on(model):
    endpoint = ["--model", "scripted", "--base-url", f"{model.url}/v1"]
    return [*endpoint, "--key-env", KEY_VARIABLE, "--price", 1, 2]


def right_only_in_code():
    """A scripted model that, like a small real one, is hopeless unless it is made to write code."""
    answers = {job.prompt: job.answer for job in [*tasks(0, 60), *tasks(_FIRST_POSITION, 1)]}

    def reply(request):
        *earlier, last = request.body["messages"]
        if last["role"] != "assistant":
            return Reply("no idea")
        literal = repr(answers[earlier[-1]["content"]])
        return Reply(f"{literal})" if last["content"].endswith("(") else f"print({literal})")

    return reply


def test_the_whole_story_on_a_scripted_model(lamarck, model, script, tmp_path):
    script.reply = right_only_in_code()
    size = ["--episodes", 40, "--unseen", UNSEEN, "--dir", tmp_path / "demo"]
    done = lamarck.run("demo", *on(model), *size, "--json")
    assert done.returncode == 0, done.stderr

    for label in ("episode", "BIRTH", "SELF-EDIT", "ROLLBACK", "DEATH", "TEARDOWN"):
        assert re.search(rf"^  {label} ", done.stderr, re.MULTILINE), (label, done.stderr)
    assert done.stderr.index("plants a broken edit") < done.stderr.index("ROLLBACK")
    assert "/login?code=" in done.stderr
    result = json.loads(done.stdout)
    assert result["ledger"]["ok"]
    assert result["founder"]["score"]["passed"] == 0
    assert result["descendant"]["score"]["passed"] == UNSEEN
    assert len(Command(tmp_path / "demo").json("ls")) == len(result["agents"])

    unseen = [job.prompt for job in tasks(_FIRST_POSITION, 1)]
    asked = [any(prompt in request.text for prompt in unseen) for request in model.requests]
    assert asked[-1] and asked == sorted(asked), "an unseen task was asked before the last act"
    assert all(PROVIDER_KEY in request.headers["authorization"] for request in model.requests)


def test_a_refused_key_ends_it_before_any_agent_is_born(lamarck, model, script, tmp_path):
    script.reply = lambda request: Reply("Incorrect API key", status=401)
    done = lamarck.run("demo", *on(model), "--dir", tmp_path / "demo")
    assert done.returncode == 1 and "401" in done.stderr
    assert str(tmp_path / "demo") in done.stdout and "BIRTH" not in done.stdout


@pytest.mark.slow
def test_the_report_outlives_a_last_test_that_cannot_finish(lamarck, model, script, tmp_path):
    [unseen, *_] = tasks(_FIRST_POSITION, 1)
    refusal = Reply("Incorrect API key", status=401)
    script.reply = lambda request: refusal if unseen.prompt in request.text else Reply("no idea")
    shown = lamarck("demo", *on(model), "--episodes", 30, "--unseen", 1, "--dir", tmp_path / "demo")
    assert "The last test was not finished" in shown and "The ledger verifies" in shown


def test_a_folder_with_files_in_it_is_left_alone(lamarck, model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "new or empty" in lamarck.fails("demo", *on(model), "--dir", tmp_path)
    assert not (tmp_path / "lamarck.yaml").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "gpt-4.1-mini"], "--key-env"),
        (["--model", "gpt-4.1-mini", "--key-env", "NOT_SET_ANYWHERE"], "is set"),
        (["--key-env", KEY_VARIABLE], "go with --model"),
        (["--model", "unheard-of", "--base-url", "http://127.0.0.1:9/v1"], "price"),
    ],
)
def test_it_spends_no_key_and_makes_no_colony_unless_fully_told(
    lamarck, options, cause, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-that-merely-happens-to-be-here")
    assert cause in lamarck.fails("demo", *options, "--dir", tmp_path / "demo")
    assert not (tmp_path / "demo").exists()


def test_a_short_run_on_the_real_model(lamarck, tmp_path):
    shown = lamarck("demo", "--episodes", 12, "--unseen", 2, "--dir", tmp_path / "demo")
    assert "SmolLM2" in shown and "ROLLBACK" in shown and "The ledger verifies" in shown
    agents = Command(tmp_path / "demo").json("ls")
    assert sum(agent["jobs_tried"] for agent in agents) >= 10
    assert all(float(agent["spent"]) > 0 for agent in agents if agent["jobs_tried"])
