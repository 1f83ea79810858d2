"""From a trial to an agent that runs by itself, through the real commands."""

import json
import os
import subprocess
import sys

import pytest

from lamarck_boot.scripted import Reply
from tests.support.colony import make_colony
from tests.support.command import Command
from tests.support.trials import numbered_jobs, solver


@pytest.fixture
def lamarck(tmp_path, model):
    gates = {"min_tasks": 3, "alpha": 0.5, "sealed_uses": 2}
    return Command(make_colony(tmp_path / "colony", model.url, {"gates": gates}).root)


def run_exported(folder, model, task, *options):
    """With no site-packages, so nothing of Lamarck's can be imported."""
    words = [sys.executable, "-S", folder / "run.py", "--model", "elsewhere", task, *options]
    variables = {
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": "mine",
        "PATH": os.environ["PATH"],
    }
    return subprocess.run(words, env=variables, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_precheck_exits_by_the_contract(lamarck):
    settings = lamarck.root / "lamarck.yaml"
    with lamarck.up("--manual"):
        lamarck("set", "gates.paused", "[harness]")
        codes = [lamarck.run("precheck", name).returncode for name in ("model", "harness", "what")]
        lamarck("set", "gates.enabled", "false")
        codes.append(lamarck.run("precheck").returncode)
        settings.write_text(settings.read_text() + "\n: [")
        codes.append(lamarck.run("precheck").returncode)

    assert codes == [0, 11, 12, 10, 12]


@pytest.mark.slow
def test_trial_review_arm_promote_export_and_rollback(lamarck, tmp_path, model):
    (tmp_path / "jobs.csv").write_text(numbered_jobs(gate=4, sealed=4))
    with lamarck.up("--manual"):
        lamarck("jobs", "add", tmp_path / "jobs.csv")
        lamarck.spawn("old", solver("False"))
        lamarck.spawn("new", solver("True"))

        assert "AWAITING REVIEW" in lamarck("trial", "new", "--against", "old")
        assert "+api(" in lamarck("trials", 1, "--diff")
        assert lamarck.json("review", 1, "approve")["verdict"] == "proven"
        assert "Nothing else changed" in lamarck("promote")
        assert "audit trail" in lamarck.fails("arm")
        assert lamarck.json("arm", "--yes")["armed"]
        assert lamarck.json("promote")["promoted"]
        assert "It is proven" in lamarck("export", "champion", tmp_path / "out")
        assert "The champion is now none" in lamarck("rollback")
        assert "proven" in lamarck("trials")

    assert run_exported(tmp_path / "out", model, "Repeat 77") == "77\n"
    (passed,) = json.loads((tmp_path / "out/export.json").read_text())["trials"]
    assert list(passed["gates"].values()) == ["passed"] * 6


def test_the_reference_harness_runs_by_itself_as_it_was_measured(lamarck, tmp_path, model, script):
    script.reply = lambda request: Reply("forty-two")
    lamarck("spawn", "ada")
    assert "UNPROVEN" in lamarck("export", "ada", tmp_path / "out")
    before = sorted((tmp_path / "out").rglob("*"))

    assert run_exported(tmp_path / "out", model, "What is 6 times 7?") == "forty-two\n"

    request = model.requests[0]
    assert request.body["model"] == "elsewhere"
    assert "Bearer mine" in request.headers.values()
    assert request.text.startswith("<lamarck-constitution>")
    assert sorted((tmp_path / "out").rglob("*")) == before
    run_exported(tmp_path / "out", model, "Again?", "--base-url", f"{model.url}/v1")
    assert "Bearer mine" not in model.requests[-1].headers.values()
    assert "not empty" in lamarck.fails("export", "ada", tmp_path / "out")
