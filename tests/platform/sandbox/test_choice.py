"""Choosing a driver. The engine that lacks images is a script, so that nothing is ever pulled."""

import json
import os
import secrets
import shutil
import subprocess

import pytest
from pydantic import ValidationError

from lamarck.sandbox import cgroups, image, labels
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import NoSandbox
from tests.support.sandboxes import opened, require_docker, shell

ENGINE = {"MemoryLimit": True, "PidsLimit": True, "CpuCfsQuota": True, "NCPU": 2, "Runtimes": {}}


@pytest.fixture
def replace_program(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def replace(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return replace


@pytest.fixture
def bare_engine(replace_program, tmp_path):
    """Returns a function that gives the commands so far."""
    log = tmp_path / "commands"
    replace_program("docker", f"""echo $1 >>{log}; [ $1 = info ] && echo '{json.dumps(ENGINE)}'""")
    return lambda: log.read_text().split()


async def refusal(state_dir, **settings):
    with pytest.raises(NoSandbox) as caught:
        async with opened(SandboxSettings(**settings), state_dir):
            pass
    return str(caught.value)


async def test_auto_takes_docker_when_an_engine_answers(state_dir):
    require_docker()
    async with opened(SandboxSettings(), state_dir) as sandboxes:
        assert sandboxes.why == "Docker, because an engine answers"
        assert (await sandboxes.run(shell("pip -V && git -v && curl -V"))).exit_code == 0


async def test_auto_takes_bubblewrap_without_an_engine_and_says_why(state_dir, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{state_dir}/no.sock")
    async with opened(SandboxSettings(), state_dir) as sandboxes:
        assert sandboxes.driver_name == "bubblewrap"
        assert sandboxes.why.startswith("bubblewrap, because Docker is not usable: ")
        assert "\n" not in sandboxes.why


async def test_auto_downloads_nothing_while_bubblewrap_works(state_dir, bare_engine):
    async with opened(SandboxSettings(), state_dir) as sandboxes:
        assert sandboxes.driver_name == "bubblewrap"
        assert "no base image" in sandboxes.why
    assert "pull" not in bare_engine()


async def test_with_nothing_that_works_it_refuses_with_both_fixes(
    state_dir, bare_engine, replace_program
):
    replace_program("bwrap", "exit 1")
    message = await refusal(state_dir)
    assert "user namespaces" in message
    assert "docker pull python:3.13-slim" in message
    assert bare_engine().count("pull") == 1


async def test_what_only_docker_offers_never_falls_back(state_dir, bare_engine):
    assert "no runtime named runsc" in await refusal(state_dir, runtime="runsc")
    assert "no image mine" in await refusal(state_dir, image="mine")
    assert "pull" not in bare_engine()


async def test_an_engine_that_cannot_limit_is_refused(state_dir, replace_program):
    replace_program("docker", f"echo '{json.dumps(ENGINE | {'MemoryLimit': False})}'")
    assert "cannot enforce a memory limit" in await refusal(state_dir, driver="docker")


async def test_hard_limits_are_not_quietly_watched(state_dir, monkeypatch):
    monkeypatch.setattr(cgroups, "find", lambda: None)
    assert "may not make cgroups" in await refusal(state_dir, driver="bubblewrap", limits="hard")
    async with opened(SandboxSettings(driver="bubblewrap"), state_dir) as sandboxes:
        assert not sandboxes.limits_are_hard


@pytest.mark.parametrize(
    "settings", [{"scratch_mb": 600}, {"driver": "bubblewrap", "runtime": "runsc"}]
)
def test_settings_that_could_not_be_kept_are_refused(settings):
    with pytest.raises(ValidationError):
        SandboxSettings(**settings)


@pytest.mark.slow
async def test_an_owners_image_keeps_its_tools_but_not_its_habits(state_dir, tmp_path, monkeypatch):
    require_docker()
    tag = f"lamarck-test-{secrets.token_hex(4)}"
    base = image.resolve(SandboxSettings(), may_download=False).id
    labels.docker("tag", base, f"{tag}:base")
    recipe = f"""FROM {tag}:base
RUN mkdir -m 777 /data && echo mine >/tool
ENV FLAVOUR=plum https_proxy=http://owner:password@proxy.test
VOLUME /data
USER root
ENTRYPOINT ["false"]
"""
    build = [shutil.which("docker"), "build", "--network=none", "--tag", tag, "-"]
    try:
        subprocess.run(build, input=recipe, text=True, check=True, capture_output=True)
        async with opened(SandboxSettings(image=tag), state_dir) as sandboxes:
            command = "cat /tool; echo $FLAVOUR $https_proxy; id -u; touch /data/x"
            outcome = await sandboxes.run(shell(command))
    finally:
        subprocess.run(["docker", "rmi", tag, f"{tag}:base"], capture_output=True)
    assert (outcome.output, outcome.exit_code) == ("mine\nplum\n65534\n", 1)
