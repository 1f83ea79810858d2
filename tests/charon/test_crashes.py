import signal
import subprocess
import sys

import pytest

from lamarck_charon import registry
from lamarck_charon.charon import Charon
from lamarck_ledger import events
from lamarck_ledger.verify import verify
from tests.charon.things import Files

# The order; then destroying and recording each of two files; then noting, destroying and
# recording the credentials.
STEPS = 8


@pytest.mark.parametrize(
    "database_url", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True
)
async def test_sigkill_after_each_step_and_a_restart_finish_the_teardown(
    db, database_url, tmp_path, pytestconfig
):
    files, keys = Files(tmp_path / "file"), Files(tmp_path / "key", goes_last=True)
    for step in range(STEPS + 1):
        agent = f"agent{step}"
        secret = keys.make(db, "secret" + agent, agent)
        files.make(db, "top" + agent, agent, [files.make(db, "base" + agent, agent)])

        program = [sys.executable, "-m", "tests.charon.dying_process"]
        arguments = [database_url, tmp_path, agent, str(step)]
        ended = subprocess.run([*program, *arguments], cwd=pytestconfig.rootpath)
        assert ended.returncode == (-signal.SIGKILL if step < STEPS else 0)
        on_record = {each.ref for each in db.read_sync(registry.listing)}
        assert on_record >= {*files.left(), *keys.left()}
        assert keys.left() or not files.left()

        await Charon(db, {"file": files, "key": keys}).work()
        assert files.left() == keys.left() == db.read_sync(registry.listing) == []
        assert db.read_sync(registry.get, secret).was_found
        assert len(db.read_sync(events.after, 0, agent=agent, kinds=["teardown.finished"])) == 1
    assert db.read_sync(verify).ok
