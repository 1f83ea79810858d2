"""The image that Docker sandboxes run: the owner's own, or one built from deploy/sandbox."""

import hashlib
import json
from typing import NamedTuple

import structlog

from lamarck.sandbox.labels import docker
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import NoSandbox
from lamarck.shipped import shipped

log = structlog.get_logger()

LOCAL_BASE = "lamarck-base"
DEFAULT_BASE = "python:3.13-slim"
_BUILD_SECONDS = 1800


class NeedsDownload(NoSandbox):
    """The engine answers, but has no base image."""


class Image(NamedTuple):
    id: str  # not a tag, which could move while the server runs
    volumes: tuple[str, ...]


def resolve(settings: SandboxSettings, *, may_download: bool) -> Image:
    if settings.image:
        own = _find(settings.image)
        if own is None:
            raise NoSandbox(
                f"the engine has no image {settings.image}. Pull it, or unset sandbox.image"
            )
        return own
    base, base_image = _base(settings, may_download=may_download)
    context = shipped("deploy/sandbox")
    recipe = f"{base_image.id} {settings.browser} {(context / 'Dockerfile').read_text()}"
    tag = f"lamarck-sandbox:{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if built := _find(tag):
        return built
    log.info("sandbox.building_image", tag=tag, base=base)
    arguments = ("--build-arg", f"BASE={base}", "--build-arg", f"BROWSER={int(settings.browser)}")
    docker(
        *("build", "--force-rm", "--tag", tag, *arguments, str(context)),
        timeout_seconds=_BUILD_SECONDS,
    )
    return _inspect(tag)


def _base(settings: SandboxSettings, *, may_download: bool) -> tuple[str, Image]:
    names = [settings.base_image] if settings.base_image else [LOCAL_BASE, DEFAULT_BASE]
    for name in names:
        if found := _find(name):
            return name, found
    fix = f"`docker pull {names[-1]}` or scripts/base-image provides one"
    if not may_download:
        raise NeedsDownload(f"the engine has no base image ({fix})")
    log.info("sandbox.downloading_base", base=names[-1])
    try:
        docker("pull", "--", names[-1], timeout_seconds=_BUILD_SECONDS)
    except NoSandbox as error:
        raise NoSandbox(f"the engine has no base image ({fix}), and {error}") from error
    return names[-1], _inspect(names[-1])


def _find(name: str) -> Image | None:
    try:
        return _inspect(name)
    except NoSandbox:
        return None


def _inspect(name: str) -> Image:
    (details,) = json.loads(docker("image", "inspect", "--", name))
    return Image(details["Id"], tuple((details.get("Config") or {}).get("Volumes") or ()))
