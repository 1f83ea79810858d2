import json
import re

import pytest

from lamarck.demo import setting
from lamarck.jobs.generators import generate
from lamarck.jobs.settings import GeneratorSettings
from lamarck_boot.scripted import Reply
from tests.support.colony import KEY_VARIABLE, PROVIDER_KEY
from tests.support.command import Command

UNSEEN = 5


@pytest.fixture
def lamarck(tmp_path):
    return Command(tmp_path)


def right_only_in_code():
    """A scripted model that, like a small real one, is hopeless unless it is made to write code."""
    generators = [GeneratorSettings(dataset=name) for name in setting.DATASETS]
    jobs = [job for each in generators for job in generate(each, 0, 60)]
    answers = {job.prompt: job.answer for job in [*jobs, *setting.unseen_jobs(UNSEEN, 0)]}

    def reply(request):
        *earlier, last = request.body["messages"]
        if last["role"] != "assistant":
            return Reply("no idea")
        literal = repr(answers[earlier[-1]["content"]])
        return Reply(f"{literal})" if last["content"].endswith("(") else f"print({literal})")

    return reply


def test_the_whole_story_on_a_scripted_model(lamarck, model, script, tmp_path):
    script.reply = right_only_in_code()
    endpoint = ["--model", "scripted", "--base-url", f"{model.url}/v1", "--key-env", KEY_VARIABLE]
    size = ["--episodes", 40, "--unseen", UNSEEN, "--dir", tmp_path / "demo"]
    done = lamarck.run("demo", *endpoint, "--price", 1, 2, *size, "--json")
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

    unseen = [job.prompt for job in setting.unseen_jobs(UNSEEN, 0)]
    asked = [any(prompt in request.text for prompt in unseen) for request in model.requests]
    assert asked == sorted(asked), "an unseen task was asked before the last act"
    assert all(PROVIDER_KEY in request.headers["authorization"] for request in model.requests)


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
