import functools
import os

import pytest

from lamarck.sandbox import cgroups, docker
from lamarck.sandbox.image import resolve
from tests.support.sandboxes import opened, require_docker, sandbox_settings

KINDS = ["bubblewrap-hard", "bubblewrap-watched", pytest.param("docker", marks=pytest.mark.slow)]


_ANSWERS = {}


def asked_once(ask):
    """What the engine says of itself and its image is the same for every test in a process."""

    def remembered(settings, **options):
        key = ask, settings.image, settings.base_image, settings.browser, settings.runtime
        if key not in _ANSWERS:
            _ANSWERS[key] = ask(settings, **options)
        return _ANSWERS[key]

    return remembered


@pytest.fixture
def state_dir(tmp_path):
    return tmp_path / "colony" / ".lamarck"


@pytest.fixture(params=KINDS)
def settings_for(request, monkeypatch):
    """Makes settings for each driver, and for each way in which it keeps limits."""
    if request.param == "docker":
        # These are set by test_other_hosts.py.
        image, runtime = map(os.environ.get, ("LAMARCK_TEST_IMAGE", "LAMARCK_TEST_RUNTIME"))
        if image is None:
            require_docker()
        monkeypatch.setattr(docker, "_check_engine", asked_once(docker._check_engine))
        monkeypatch.setattr(docker.image, "resolve", asked_once(resolve))
        return functools.partial(sandbox_settings, "docker", image=image, runtime=runtime)
    limits = request.param.removeprefix("bubblewrap-")
    if limits == "hard" and cgroups.find() is None:
        pytest.skip("this user may not make cgroups")
    return functools.partial(sandbox_settings, "bubblewrap", limits=limits)


@pytest.fixture
async def sandboxes(settings_for, state_dir):
    async with opened(settings_for(), state_dir) as sandboxes:
        yield sandboxes


@pytest.fixture
async def any_sandboxes(state_dir):
    """For what the bootloader or the platform does alike under every driver."""
    async with opened(sandbox_settings("bubblewrap"), state_dir) as sandboxes:
        yield sandboxes
