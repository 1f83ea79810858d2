import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.colony import make_colony
from tests.support.command import Command
from tests.support.sandboxes import sandbox_section

REPOSITORY = Path(__file__).resolve().parents[1]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel with only what it declares, in an environment outside the checkout."""
    home = tmp_path_factory.mktemp("wheel")

    def uv(*words):
        subprocess.run([shutil.which("uv"), "--quiet", *words], cwd=REPOSITORY, check=True)

    uv("build", "--out-dir", home)
    uv("venv", home / "venv")
    [wheel] = home.glob("*.whl")
    uv("pip", "install", "--python", home / "venv", "--constraint", "requirements.lock", wheel)
    return home / "venv/bin/lamarck"


def test_the_installed_wheel_runs_a_colony(installed, tmp_path, model, driver, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lamarck = Command(tmp_path / "colony", (installed,))
    lamarck("init")
    lamarck.root.joinpath("lamarck.yaml").unlink()
    # A mutated child might take the scripted answer for code.
    settings = {"sandbox": sandbox_section(driver), "scheduler": {"breed": False}}
    make_colony(lamarck.root, model.url, settings)
    rows = "".join(f"question {n},a scripted answer\n" for n in range(6))
    Path("jobs.csv").write_text(f"prompt,answer\n{rows}")
    lamarck("jobs", "add", "jobs.csv")
    lamarck("spawn", "ada")

    lamarck("run", "--episodes", "3")

    assert sum(agent["jobs_passed"] for agent in lamarck.json("ls")) == 3
    lamarck("ledger", "verify")
