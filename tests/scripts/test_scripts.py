"""The scripts' decisions, on a PATH where installers are stand-ins that only log their calls.

The slow test runs the real installers.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BASH = shutil.which("bash")
TEST_TOOLS = ("initdb", "chromium", "npm", "git", "curl", "runsc")
VENV_TOOLS = ("lamarck", "ruff", "mypy", "lint-imports", "pytest")


class Machine:
    def __init__(self, folder):
        self.folder, self.bin, self.log = folder, folder / "bin", folder / "calls"
        self.checkout = folder / "my checkout"
        self.venv = self.checkout / ".venv" / "bin"
        for name in ("scripts", ".ci"):
            shutil.copytree(ROOT / name, self.checkout / name)
        self.venv.mkdir(parents=True)
        self.bin.mkdir()
        self.log.touch()
        (self.checkout / "pyproject.toml").touch()
        (self.venv / "python").symlink_to(sys.executable)
        for name in ("bash", "cat", "cksum", "dirname", "env", "ls"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.program("uname", "echo Linux")
        self.program("id", "echo 1000")
        self.program("grep", "exit 1")
        self.program("uv", "echo Would make no changes")
        for name in ("apt-get", "bwrap", *TEST_TOOLS):
            self.program(name)
        for name in VENV_TOOLS:
            self.program(name, folder=self.venv)

    def program(self, name, body="", folder=None):
        path = (folder or self.bin) / name
        path.write_text(f'#!{BASH}\necho {name} "$@" >> "{self.log}"\n{body}\n')
        path.chmod(0o755)

    def run(self, script, *arguments, **environment):
        environment |= {"PATH": str(self.bin), "HOME": str(self.folder)}
        command = [self.checkout / script, *arguments]
        return subprocess.run(command, cwd="/", env=environment, capture_output=True, text=True)

    def calls(self, *names):
        return [call for call in self.log.read_text().splitlines() if call.split()[0] in names]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_with_nothing_missing_setup_is_silent(machine):
    assert "installing the Python packages" in machine.run("scripts/setup").stderr
    result = machine.run("scripts/setup", "--tests")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert machine.calls("apt-get") == []


def test_a_changed_project_or_a_missing_package_is_installed_again(machine):
    machine.run("scripts/setup")
    (machine.checkout / "pyproject.toml").write_text("[project]")
    assert "installing the Python packages" in machine.run("scripts/setup").stderr
    machine.program("uv", "echo Would install 1 package")
    assert "installing the Python packages" in machine.run("scripts/setup").stderr


def test_a_uv_that_refuses_to_run_is_installed_afresh(machine):
    machine.program("uv", "exit 127")
    machine.program("python3", "case $* in *install*) exit 1 ;; esac")
    result = machine.run("scripts/setup")
    assert "install --quiet --upgrade --target" in machine.calls("python3")[-1]
    assert (result.returncode, "could not install uv" in result.stderr) == (1, True)


def test_only_what_is_missing_is_installed_and_it_is_said(machine):
    machine.program("id", "echo 0")
    machine.program("docker")
    (machine.bin / "npm").unlink()
    result = machine.run("scripts/setup", "--tests")
    assert "installing npm mmdebstrap" in result.stderr
    assert machine.calls("apt-get")[-1].endswith("--no-install-recommends npm mmdebstrap")


@pytest.mark.parametrize(("docker", "status"), [("exit 1", 1), ("exit 0", 0)])
def test_without_root_the_command_is_printed_and_docker_may_stand_in(machine, docker, status):
    (machine.bin / "bwrap").unlink()
    machine.program("docker", docker)
    result = machine.run("scripts/setup")
    assert "sudo apt-get install bubblewrap" in result.stderr
    assert (result.returncode, machine.calls("apt-get")) == (status, [])


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
def test_a_missing_test_tool_stops_only_ci(machine, ci, status):
    (machine.bin / "runsc").unlink()
    result = machine.run("scripts/setup", "--tests", CI=ci)
    assert "sudo apt-get install runsc" in result.stderr
    assert result.returncode == status


@pytest.mark.parametrize(
    ("restricted", "message"), [("exit 0", "apparmor_parser -r"), ("exit 1", "(no uid map)")]
)
def test_a_bubblewrap_that_cannot_start_is_explained(machine, restricted, message):
    machine.program("bwrap", "echo no uid map >&2; exit 1")
    machine.program("grep", restricted)
    result = machine.run("scripts/setup")
    assert (result.returncode, message in result.stderr) == (1, True)


def test_a_broken_venv_is_left_for_its_owner_to_remove(machine):
    (machine.venv / "python").unlink()
    result = machine.run("scripts/setup")
    assert (result.returncode, "rm -r" in result.stderr) == (1, True)
    assert (machine.venv / "pytest").exists()


def test_arguments_are_passed_on(machine):
    machine.run("scripts/demo", "--model", "m")
    machine.run("scripts/test", "-k", "one")
    assert machine.calls(*VENV_TOOLS) == ["lamarck demo --model m", "pytest -n 2 -k one"]


def test_ci_runs_every_check_then_both_suites(machine):
    assert machine.run(".ci/run").returncode == 0
    calls = machine.calls(*VENV_TOOLS)
    assert [call.split()[0] for call in calls[:-2]] == ["ruff"] * 2 + ["mypy"] * 2 + [
        "lint-imports"
    ]
    assert calls[-2:] == ["pytest -n 2", "pytest -n 2 -m slow"]


@pytest.mark.parametrize("tool", VENV_TOOLS[1:])
def test_any_failing_check_fails_ci(machine, tool):
    machine.program(tool, "exit 3", machine.venv)
    assert machine.run(".ci/run").returncode == 3


@pytest.mark.slow
def test_setup_makes_a_working_venv_in_a_fresh_copy(tmp_path):
    checkout = tmp_path / "my checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache"))
    environment = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}

    def run(*command):
        result = subprocess.run(command, cwd="/", env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    assert "creating .venv" in run(checkout / "scripts/setup")
    program = "import lamarck, xllamacpp; print(lamarck.__file__)"
    assert run(checkout / ".venv/bin/python", "-c", program).startswith(str(checkout))
    assert ".venv" not in run(checkout / "scripts/setup")
