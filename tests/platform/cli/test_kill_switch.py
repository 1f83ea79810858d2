"""Promise P8, and what a crash leaves behind, with a real server and real signals."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from decimal import Decimal

import pytest

from lamarck.folder import ColonyFolder
from lamarck.sandbox import cgroups
from lamarck.sandbox.driver import name_prefix
from lamarck.sandbox.roster import Roster
from lamarck_boot.scripted import Reply
from lamarck_ledger import events
from lamarck_ledger.money.holds import open_holds
from tests.support.colony import PUPPET, make_colony
from tests.support.command import Command
from tests.support.sandboxes import (
    REPOSITORY,
    new_mark,
    quick_on_bubblewrap,
    sandbox_section,
    sleepers,
    until,
)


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


@pytest.mark.slow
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


@quick_on_bubblewrap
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


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
async def test_nothing_outlives_an_interrupted_command(lamarck, busy, model, number):
    with waking(lamarck, busy) as wake:
        await until(lambda: model.requests and busy.is_running())

        wake.send_signal(number)

        assert "Traceback" not in wake.communicate()[1]
        await until(lambda: not busy.is_running())
    assert [episode["status"] for episode in lamarck.json("log", "ada")] == ["stopped"]
    lamarck("wake", "ada")
    folder, groups = ColonyFolder(lamarck.root), cgroups.find()
    assert not Roster(folder.state).runs()
    assert not (groups and groups.names(name_prefix(folder.colony_id())))


STREAM = """
body = {"model": "default", "stream": True, "max_tokens": 500, "messages": [{"role": "user", "content": "hi"}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
for line in urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)):
    subprocess.Popen(["sleep", MARK])
"""


@pytest.mark.parametrize("switch", ["marker", "stop", "suspend"])
async def test_an_open_stream_is_cut_and_settled(colony, script, switch):
    """The marker alone is enough, as when `lamarck stop` is itself killed halfway."""
    script.reply = lambda request: Reply("word " * 200, pause_after_events=3)
    await colony.spawn("ada", PUPPET)
    mark = new_mark()
    task = f"import subprocess; MARK = '{mark}'" + STREAM
    waking = asyncio.create_task(colony.wake("ada", task))
    await until(lambda: sleepers(mark))
    assert await colony.db.read(open_holds)

    if switch == "marker":
        colony.parts.core.stop.engage("a test")
    else:
        await colony.post("/stop" if switch == "stop" else "/agents/ada/suspend")

    episode = await waking
    assert not sleepers(mark)
    assert episode["status"] == "stopped" and Decimal(episode["cost"]) > 0
    assert not await colony.db.read(open_holds)
    await colony.stop()
    await colony.start()
    assert (await colony.http.post("/agents/ada/wake", json={})).status_code == 409
    await colony.post("/agents/ada/resume" if switch == "suspend" else "/start")
    assert (await colony.wake("ada", "print('on')"))["harness"] == "current"


async def test_a_lasting_server_records_a_stop_that_it_was_not_told_of(colony):
    await colony.parts.stay_up(manual=True)
    colony.parts.core.stop.engage("a test")
    async with asyncio.timeout(90):
        while not await colony.db.read(events.before, limit=1, kinds=["colony.stopped"]):
            await asyncio.sleep(0.02)


@pytest.mark.slow
async def test_a_frozen_server_that_thaws_spends_nothing_more(lamarck, busy, model):
    with lamarck.up("--manual") as server, waking(lamarck, busy) as wake:
        await until(lambda: model.requests and busy.is_running())
        server.send_signal(signal.SIGSTOP)
        lamarck("stop")

        server.send_signal(signal.SIGCONT)

        assert json.loads(wake.communicate()[0])["status"] == "stopped"
        assert {cap["held"] for cap in lamarck.json("budget")["caps"]} == {"0.00"}
        assert len(model.requests) == 1


def test_the_marker_is_written_before_any_library_is_imported(tmp_path, model):
    folder = make_colony(tmp_path / "colony", model.url)
    # Without site-packages there is only the standard library, so the command dies early.
    roots = [REPOSITORY / name for name in ("platform", "gateway", "ledger")]
    bare = {"PYTHONPATH": os.pathsep.join(map(str, roots))}
    for words, engaged in (
        (["show", "stop"], False),
        (["stop", "--help"], False),
        (["stop"], True),
    ):
        argv = [sys.executable, "-S", "-m", "lamarck", "-C", folder.root, *words]
        assert b"ModuleNotFoundError" in subprocess.run(argv, env=bare, capture_output=True).stderr
        assert folder.stop_marker.exists() is engaged
