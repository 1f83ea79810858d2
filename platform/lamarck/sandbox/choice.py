"""Which driver runs a colony's sandboxes, and why. There is never a fallback to the host."""

import asyncio
from pathlib import Path

from lamarck.sandbox import bubblewrap, cgroups, docker
from lamarck.sandbox.driver import Driver
from lamarck.sandbox.image import NeedsDownload
from lamarck.sandbox.pool import Pool
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import NoSandbox


async def choose(
    settings: SandboxSettings, colony_id: str, state_dir: Path, roster: Roster
) -> tuple[Pool, str]:
    """A pool that has started a sandbox, and one line on the choice."""
    drivers = _Drivers(settings, colony_id, state_dir, roster)
    if settings.driver == "kubernetes":
        raise NoSandbox("This version has no Kubernetes driver. Set sandbox.driver to auto.")
    if settings.driver == "bubblewrap":
        return await drivers.bubblewrap(), "bubblewrap, as sandbox.driver says"
    if settings.driver == "docker":
        return await drivers.docker(may_download=True), "Docker, as sandbox.driver says"
    if settings.image or settings.runtime:
        # bubblewrap would quietly give less than the owner asked for.
        key = "runtime" if settings.runtime else "image"
        return await drivers.docker(may_download=True), f"Docker, because sandbox.{key} is set"

    try:
        return await drivers.docker(may_download=False), "Docker, because an engine answers"
    except NoSandbox as error:
        not_docker = error
    try:
        return await drivers.bubblewrap(), f"bubblewrap, because {not_docker}"
    except NoSandbox as error:
        not_bubblewrap = error
    if isinstance(not_docker.__cause__, NeedsDownload):
        try:
            return await drivers.docker(may_download=True), f"Docker, because {not_bubblewrap}"
        except NoSandbox as error:
            not_docker = error
    raise NoSandbox(
        f"No sandbox works here, so no agent can run. Mend either one:\n"
        f"- {not_bubblewrap}\n- {not_docker}"
    )


class _Drivers:
    def __init__(
        self, settings: SandboxSettings, colony_id: str, state_dir: Path, roster: Roster
    ) -> None:
        self._settings, self._colony_id = settings, colony_id
        self._state_dir, self._roster = state_dir, roster

    async def docker(self, *, may_download: bool) -> Pool:
        try:
            driver = await asyncio.to_thread(
                docker.Docker, self._settings, self._colony_id, may_download=may_download
            )
            self._roster.note_docker(used=True)
            return await self._proven(driver)
        except NoSandbox as error:
            raise NoSandbox(f"Docker is not usable: {error}") from error

    async def bubblewrap(self) -> Pool:
        try:
            bubblewrap.require()
            return await self._bubblewrap_with_best_limits()
        except (NoSandbox, OSError) as error:
            raise NoSandbox(f"bubblewrap is not usable: {error}. {bubblewrap.ADVICE}") from error

    async def _bubblewrap_with_best_limits(self) -> Pool:
        limits = self._settings.limits
        arguments = self._settings, self._colony_id, self._state_dir
        if groups := limits != "watched" and cgroups.find():
            try:
                return await self._proven(bubblewrap.Bubblewrap(*arguments, groups))
            except NoSandbox:
                if limits == "hard":
                    raise
        elif limits == "hard":
            raise NoSandbox("sandbox.limits is hard, but this user may not make cgroups")
        return await self._proven(bubblewrap.Bubblewrap(*arguments, None))

    async def _proven(self, driver: Driver) -> Pool:
        pool = Pool(driver, self._colony_id, self._roster)
        await pool.prove()
        return pool
