"""After a stop no sandbox is left, not even one that was started ahead."""

import asyncio

from lamarck.sandbox import labels
from lamarck.sandbox.halt import kill_everything
from lamarck.sandbox.spec import Ending
from tests.support.sandboxes import new_mark, opened, sandbox_settings, shell, sleepers, until


async def test_the_owners_stop_ends_the_spares_until_the_next_run(colony):
    def sandboxes():
        return labels.local_processes(colony.folder.colony_id())

    await (await colony.parts.core.sandboxes.get()).keep_warm(2)
    assert sandboxes()
    await colony.post("/stop")
    assert not sandboxes()
    await colony.post("/start")
    assert (await colony.parts.core.runs.run(shell("echo ran"), None)).output == "ran\n"


async def test_a_run_that_meets_the_marker_ends_the_spares(colony):
    core, mark = colony.parts.core, new_mark()
    await (await core.sandboxes.get()).keep_warm(2)
    running = asyncio.create_task(core.runs.run(shell(f"sleep {mark}"), None))
    await until(lambda: sleepers(mark))
    colony.folder.stop_marker.touch()
    assert (await running).ending is Ending.KILLED
    assert not labels.local_processes(colony.folder.colony_id())


async def test_a_spare_that_was_due_does_not_start_after_the_kill_switch(tmp_path):
    colony = f"test-{new_mark()}"
    async with opened(sandbox_settings("bubblewrap"), tmp_path / ".lamarck", colony) as sandboxes:
        await sandboxes.keep_warm(2)
        taken = await sandboxes._pool.take()
        kill_everything(colony, tmp_path / ".lamarck")
        await sandboxes._pool.discard(taken)
        await asyncio.sleep(0.1)  # timers fire in order, so the refill's has had its turn
        assert len(sandboxes._pool._spares) == 1
