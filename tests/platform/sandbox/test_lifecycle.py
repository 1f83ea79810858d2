"""Starting ahead, killing, and what happens when the server does not get to clean up."""

import asyncio
import contextlib
import marshal
import secrets
import signal
import subprocess
import sys
import time

import pytest

from lamarck.sandbox import labels, link
from lamarck.sandbox.halt import kill_everything
from lamarck.sandbox.spec import Ending
from tests.support.sandboxes import (
    REPOSITORY,
    new_mark,
    opened,
    quick_on_bubblewrap,
    sandbox_settings,
    shell,
    sleepers,
    until,
)

SERVER = """
import asyncio, pathlib, sys
from tests.support.sandboxes import opened, sandbox_settings, shell
driver, state_dir, colony, mark, seconds = sys.argv[1:]
async def main():
    async with opened(sandbox_settings(driver), pathlib.Path(state_dir), colony) as sandboxes:
        command = f"trap '' TERM HUP INT; setsid sleep {mark} & wait"
        outcome = await sandboxes.run(shell(command, run="old", wall_clock_seconds=float(seconds)))
        print(outcome.ending)
asyncio.run(main())
"""


@pytest.fixture
def colony(state_dir):
    colony = f"test-{secrets.token_hex(6)}"
    yield colony
    kill_everything(colony, state_dir)


@contextlib.asynccontextmanager
async def server_with_a_run(driver, state_dir, colony, seconds=500):
    mark = new_mark()
    argv = [sys.executable, "-c", SERVER, driver, state_dir, colony, mark, str(seconds)]
    with subprocess.Popen(argv, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True) as server:
        try:
            await until(lambda: sleepers(mark))
            yield server, mark
        finally:
            server.kill()
    if driver == "bubblewrap":  # the fixture removes containers, but not control groups
        async with opened(sandbox_settings(driver), state_dir, colony) as sandboxes:
            await sandboxes.kill_all()


def leftovers(driver, colony):
    local = {name for name, _ in labels.local_processes(colony)}
    return local | (labels.containers(colony) if driver == "docker" else set())


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
@quick_on_bubblewrap
async def test_sandboxes_end_with_the_server(driver, state_dir, colony, number):
    async with server_with_a_run(driver, state_dir, colony) as (server, mark):
        server.send_signal(number)
        await until(lambda: not sleepers(mark) and not leftovers(driver, colony))


@pytest.mark.slow
async def test_the_wall_clock_holds_with_the_server_frozen(driver, state_dir, colony):
    async with server_with_a_run(driver, state_dir, colony, seconds=3) as (server, mark):
        server.send_signal(signal.SIGSTOP)
        assert sleepers(mark)
        await until(lambda: not sleepers(mark), timeout_seconds=20)


@quick_on_bubblewrap
async def test_the_kill_switch_works_with_the_server_frozen(driver, state_dir, colony):
    async with server_with_a_run(driver, state_dir, colony) as (server, mark):
        server.send_signal(signal.SIGSTOP)
        assert kill_everything(colony, state_dir) == 1
        assert not sleepers(mark)
        assert not leftovers(driver, colony)
        server.send_signal(signal.SIGCONT)
        assert server.communicate(timeout=60)[0] == "killed\n"


def test_the_kill_switch_needs_no_colony_and_imports_little(tmp_path):
    source = f"""
import pathlib, sys
from lamarck.sandbox.halt import kill_everything
print(kill_everything("test-none", pathlib.Path({str(tmp_path / "missing")!r})))
print([name for name in ("pydantic", "asyncio", "structlog", "sqlalchemy") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "0\n[]\n"


@pytest.mark.slow
async def test_the_next_start_removes_leftovers_and_spares_other_colonies(
    driver, state_dir, colony, tmp_path
):
    theirs = new_mark()
    async with (
        opened(sandbox_settings(driver), tmp_path / "other", colony + "0") as other,
        server_with_a_run(driver, state_dir, colony) as (server, mark),
    ):
        running = asyncio.create_task(other.run(shell(f"sleep {theirs}", run="old")))
        await until(lambda: sleepers(theirs))
        server.send_signal(signal.SIGSTOP)
        async with opened(sandbox_settings(driver), state_dir, colony) as sandboxes:
            assert await sandboxes.running() == {"old"}
            await sandboxes.kill_all()
            assert await sandboxes.running() == set()
            assert not sleepers(mark)
            assert not leftovers(driver, colony)
            assert (await sandboxes.run(shell("true"))).exit_code == 0
        assert sleepers(theirs)
    assert (await running).ending is Ending.KILLED


@quick_on_bubblewrap
async def test_one_leftover_can_be_killed_by_its_run(driver, state_dir, colony):
    async with server_with_a_run(driver, state_dir, colony) as (server, mark):
        server.send_signal(signal.SIGSTOP)
        async with opened(sandbox_settings(driver), state_dir, colony) as sandboxes:
            await sandboxes.kill("another")
            assert sleepers(mark)
            await sandboxes.kill("old")
            assert not sleepers(mark)
            assert await sandboxes.running() == set()


@quick_on_bubblewrap
async def test_cancelling_at_any_moment_leaves_nothing(driver, state_dir, colony):
    mark = new_mark()
    step_seconds = 0.002 if driver == "bubblewrap" else 0.02
    async with opened(sandbox_settings(driver), state_dir, colony) as sandboxes:
        for steps in range(25):
            running = asyncio.create_task(sandboxes.run(shell(f"sleep {mark}")))
            await asyncio.sleep(steps * step_seconds)
            running.cancel()
            with pytest.raises(asyncio.CancelledError):
                await running
            assert not sleepers(mark)
        await sandboxes.keep_warm(0)
        assert await sandboxes.running() == set()
        assert await sandboxes._pool.driver.names() == set()
        assert not leftovers(driver, colony)


@quick_on_bubblewrap
async def test_sandboxes_started_ahead_are_each_used_once(driver, state_dir, colony):
    async with opened(sandbox_settings(driver), state_dir, colony) as sandboxes:
        await sandboxes.keep_warm(2)
        ahead = leftovers(driver, colony)
        assert len(ahead) == 2
        assert await sandboxes.running() == set()
        command = (
            "ls /tmp/used; touch /tmp/used; echo x >>/scratch/n; cat /scratch/n /proc/1/cmdline"
        )
        outputs = [(await sandboxes.run(shell(command, scratch="ada"))).output for _ in range(3)]
        assert [output.count("x\n") for output in outputs] == [1, 2, 3]
        assert not any("/tmp/used" in output for output in outputs)
        assert [sum(name in output for output in outputs) for name in ahead] == [1, 1]
    assert not leftovers(driver, colony)


async def test_a_spares_warm_up_is_ended_before_its_run(state_dir, colony, monkeypatch):
    mark = new_mark()
    modules = marshal.loads(link.bootloader_source())
    # As if the root were on FUSE, and so slow that the warm-up never ends.
    idle = modules["lamarck_boot.idle"].replace(" / fuse", " / ")
    modules["lamarck_boot.idle"] = f"{idle}_USUAL_START = 'echo noise; sleep {mark}'"
    monkeypatch.setattr(link, "bootloader_source", lambda: marshal.dumps(modules))
    async with opened(sandbox_settings("bubblewrap"), state_dir, colony) as sandboxes:
        await until(lambda: sleepers(mark))
        outcome = await sandboxes.run(shell("echo $$ /proc/[0-9]*"))
    own, *seen = outcome.output.split()
    assert seen == ["/proc/1", f"/proc/{own}"]
    assert int(own) > 2


async def test_spares_that_have_died_are_passed_over(state_dir, colony):
    async with opened(sandbox_settings("bubblewrap"), state_dir, colony) as sandboxes:
        await sandboxes.keep_warm(4)
        assert kill_everything(colony, state_dir) == 0
        assert (await sandboxes.run(shell("echo ran"))).output == "ran\n"


async def test_a_sandbox_killed_behind_our_back_is_lost(state_dir, colony):
    mark = new_mark()
    async with opened(sandbox_settings("bubblewrap"), state_dir, colony) as sandboxes:
        running = asyncio.create_task(sandboxes.run(shell(f"sleep {mark}")))
        await until(lambda: sleepers(mark))
        labels.kill_local(colony)
        assert (await running).ending is Ending.LOST


@pytest.mark.parametrize(("command", "ending"), [("sleep 60", Ending.LOST), (":", Ending.EXITED)])
async def test_a_host_that_slept_is_not_the_harnesss_fault(state_dir, command, ending):
    readings = iter([time.time() - 3600])

    def clock():
        return next(readings, time.time())

    async with opened(sandbox_settings("bubblewrap"), state_dir, clock=clock) as sandboxes:
        assert (await sandboxes.run(shell(command, wall_clock_seconds=1))).ending is ending


async def test_a_command_that_cannot_be_run_is_the_launchs_fault(any_sandboxes):
    for command in ("no-such-program", "a\0b", "x" * 200_000):
        outcome = await any_sandboxes.run(shell(command, {"work": "x"}, export=True))
        assert (outcome.ending, set(outcome.genome)) == (Ending.EXITED, {"work"})
        assert outcome.exit_code in (126, 127)
        assert outcome.errors
