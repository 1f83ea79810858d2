"""Promise P8, and what a crash leaves behind, with a real server and real signals."""

import json
import signal
import threading
from contextlib import contextmanager
from decimal import Decimal

import pytest

from lamarck_boot.scripted import Reply
from tests.support.colony import PUPPET, make_colony
from tests.support.command import Command
from tests.support.sandboxes import new_mark, sandbox_section, sleepers, until


@pytest.fixture
def lamarck(tmp_path, model, driver):
    return Command(
        make_colony(tmp_path / "colony", model.url, {"sandbox": sandbox_section(driver)}).root
    )


class Busy:
    """An episode with a call that the provider has not answered, and a process to look for."""

    def __init__(self, script):
        self.mark = new_mark()
        self.task = f"import subprocess; subprocess.Popen(['sleep', '{self.mark}']); chat(); time.sleep(600)"
        self.answer = threading.Event()
        script.reply = lambda request: self.answer.wait(250) and Reply("late")

    def is_running(self):
        return bool(sleepers(self.mark))


@pytest.fixture
def busy(script):
    busy = Busy(script)
    yield busy
    busy.answer.set()


@contextmanager
def waking(lamarck, busy):
    lamarck.spawn("ada", PUPPET)
    with lamarck.start("wake", "ada", "--task", busy.task, "--json") as wake:
        try:
            yield wake
        finally:
            wake.kill()


async def test_stop_cuts_the_call_ends_the_sandbox_and_holds_until_start(lamarck, busy, model):
    with lamarck.up("--manual"), waking(lamarck, busy) as wake:
        await until(lambda: model.requests and busy.is_running())

        lamarck("stop")

        assert not busy.is_running()
        episode = json.loads(wake.communicate()[0])
        assert (episode["status"], wake.returncode) == ("stopped", 0)
        assert Decimal(episode["cost"]) > 0
    busy.answer.set()
    with lamarck.up("--manual"):
        assert "lamarck start" in lamarck.fails("wake", "ada")
        lamarck("start")
        again = lamarck.json("wake", "ada", "--task", "print(ask())")
        assert (again["harness"], again["output"]) == ("current", "late\n")
        switches = lamarck.json("events", "--kind", "colony.stopped", "--kind", "colony.started")
        assert [event["kind"] for event in switches] == ["colony.stopped", "colony.started"]


async def test_stop_works_on_a_frozen_server_and_holds_settle_at_the_next_start(
    lamarck, busy, model
):
    with lamarck.up("--manual") as server, waking(lamarck, busy):
        await until(lambda: model.requests and busy.is_running())
        server.send_signal(signal.SIGSTOP)

        assert lamarck.json("stop")["sandboxes_ended"] == 1

        assert not busy.is_running()
        server.kill()
    with lamarck.up("--manual"):
        [episode] = lamarck.json("log", "ada")
        assert episode["status"] == "stopped"
        assert lamarck.json("show", "ada")["spent"] == episode["cost"] != "0.00"
        assert {cap["held"] for cap in lamarck.json("budget")["caps"]} == {"0.00"}
        assert "lamarck start" in lamarck.fails("wake", "ada")
        lamarck("ledger", "verify")
        assert "sandbox" not in [resource["kind"] for resource in lamarck.json("resources")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
async def test_nothing_outlives_an_interrupted_command(lamarck, busy, model, number):
    with waking(lamarck, busy) as wake:
        await until(lambda: model.requests and busy.is_running())

        wake.send_signal(number)

        assert "Traceback" not in wake.communicate()[1]
        await until(lambda: not busy.is_running())
    assert [episode["status"] for episode in lamarck.json("log", "ada")] == ["stopped"]
