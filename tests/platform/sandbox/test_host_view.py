import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from lamarck.sandbox import host_view
from tests.support.sandboxes import opened, sandbox_settings, shell


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder).resolve()


async def test_private_things_under_a_shown_folder_are_covered(public_folder, monkeypatch):
    monkeypatch.setattr(host_view, "_SHOWN", (*host_view._SHOWN, public_folder))
    monkeypatch.setenv("HOME", str(public_folder / "home"))
    for name in ("colony/lamarck.yaml", "home/.netrc", "app/config/key", "app/program"):
        (public_folder / name).parent.mkdir(parents=True, exist_ok=True)
        (public_folder / name).write_text(name + "\n")
    (public_folder / "app/config/key").chmod(0o600)
    settings = sandbox_settings("bubblewrap")
    async with opened(settings, public_folder / "colony/.lamarck") as sandboxes:
        outcome = await sandboxes.run(shell(f"find {public_folder} -type f -exec cat {{}} +"))
    assert outcome.output == "app/program\n"


@pytest.mark.slow
async def test_lamarcks_python_serves_when_the_systems_is_too_old(
    state_dir, public_folder, monkeypatch
):
    if sys.base_prefix == "/usr":
        pytest.skip("Lamarck is running on the system's Python")
    monkeypatch.setattr(host_view, "_system_python", lambda: None)
    monkeypatch.setattr(host_view, "_STAGE", public_folder / "stage")
    async with opened(sandbox_settings("bubblewrap"), state_dir) as sandboxes:
        outcome = await sandboxes.run(shell("python3 -c 'import ssl, sys; print(sys.version)'"))
    assert outcome.output == sys.version + "\n"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium", path="/usr/bin"), reason="no Chromium here")
@pytest.mark.parametrize("settings_for", ["bubblewrap-hard", "bubblewrap-watched"], indirect=True)
async def test_chromium_runs_within_the_default_limits(sandboxes):
    page = "<body><script>document.write(6 * 7)</script>"
    command = "chromium --headless --no-sandbox --dump-dom file:///genome/page.html"
    outcome = await sandboxes.run(shell(command, {"page.html": page}))
    assert "</script>42" in outcome.output, outcome
