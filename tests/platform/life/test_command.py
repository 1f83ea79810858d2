import json
import signal

import pytest

from tests.support.colony import make_colony
from tests.support.command import Command
from tests.support.life import NO_BREEDING, WORKER, sums


@pytest.fixture
def lamarck(tmp_path, model):
    command = Command(make_colony(tmp_path / "colony", model.url, NO_BREEDING).root)
    (tmp_path / "sums.csv").write_text(sums(300))
    command("jobs", "add", tmp_path / "sums.csv")
    command.spawn("ada", WORKER)
    return command


@pytest.mark.slow
def test_run_works_with_no_server_and_through_a_manual_one(lamarck):
    printed = lamarck("run", "--episodes", 2)
    assert printed.count("ada passed") == 2
    assert "Work jobs passed: 2 of 2." in printed

    with lamarck.up("--manual"):
        done = lamarck.run("run", "--episodes", 3, "--json")
        assert json.loads(done.stdout)["jobs"] == {"passed": 3, "tried": 3}
        assert done.stderr.count("ada passed") == 3
        assert lamarck.json("show", "ada")["episodes"] == 5
        assert "episodes" in lamarck.fails("run", "--episodes", 0)
        assert "every 1h" in lamarck("schedule", "ada")


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loses_nothing_and_can_go_on(lamarck, how):
    with lamarck.start("run") as running:
        assert any("ada passed" in line for line in running.stdout)
        running.send_signal(how)
        assert "Traceback" not in running.communicate()[1]

    assert lamarck.json("run", "--episodes", 2)["jobs"] == {"passed": 2, "tried": 2}
    assert lamarck.json("ledger", "verify")["ok"]
    assert "claimed" not in {job["status"] for job in lamarck.json("jobs", "ls")}
