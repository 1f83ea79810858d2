"""The Docker driver. The link is the container's attached streams, and nothing is mounted.

It drives the `docker` command, which already knows the owner's contexts, TLS and SSH engines.
"""

import asyncio
import contextlib
import json

from lamarck.sandbox import image, labels
from lamarck.sandbox.driver import SANDBOX_UID, writable_folders
from lamarck.sandbox.processes import LinkedProcess
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import NoSandbox

_ISOLATION = (
    *("--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
    *(f"--user={SANDBOX_UID}:{SANDBOX_UID}", "--ipc=none", "--init=false", "--no-healthcheck"),
    *("--hostname=sandbox", "--workdir=/", "--entrypoint=python3", "--pull=never"),
    # The link holds the run's token, and must not reach a log.
    *("--interactive", "--log-driver=none", "--sig-proxy=false", "--rm"),
)
_ENFORCED = {"MemoryLimit": "memory", "PidsLimit": "process", "CpuCfsQuota": "CPU"}
_LEAVING_SECONDS = 5


class Docker:
    name = "docker"
    limits_are_hard = True

    def __init__(self, settings: SandboxSettings, colony_id: str, *, may_download: bool) -> None:
        """Blocks while it asks the engine, and perhaps builds the image."""
        self._settings, self._colony_id = settings, colony_id
        cores = _check_engine(settings)
        chosen = image.resolve(settings, may_download=may_download)
        self._image = self.system = chosen.id
        self._options = [
            *_ISOLATION,
            f"--label={labels.DOCKER_LABEL}={colony_id}",
            f"--memory={settings.memory_mb}m",
            f"--memory-swap={settings.memory_mb}m",
            *_process_limit(settings),
            f"--cpus={min(settings.cpus, cores):.2f}",
        ]
        if settings.runtime:
            self._options.append(f"--runtime={settings.runtime}")
        # An image's volumes would be writable disk that nothing meters.
        mounts = dict.fromkeys(chosen.volumes, "ro,size=4096")
        for folder, size in writable_folders(settings).items():
            mounts[folder] = f"exec,mode=755,uid={SANDBOX_UID},gid={SANDBOX_UID},size={size}"
        self._options += [f"--tmpfs={folder}:{options}" for folder, options in mounts.items()]

    async def start(self, name: str) -> "_Container":
        argv = ["docker", "run", f"--name={name}", *self._options, self._image]
        argv += labels.python_arguments(self._colony_id, name)
        process = await LinkedProcess.start(argv, env=None)
        return _Container(name, process, self, self._settings.memory_mb)

    async def names(self) -> set[str]:
        return await asyncio.to_thread(labels.containers, self._colony_id)

    async def remove(self, names: set[str]) -> None:
        await asyncio.to_thread(labels.remove_containers, self._colony_id, names)


class _Container:
    def __init__(self, name: str, client: LinkedProcess, driver: Docker, memory_mb: int) -> None:
        self.name, self.reader, self.writer = name, client.reader, client.writer
        self._client, self._driver, self._memory_mb = client, driver, memory_mb

    def begin(self, wall_clock_seconds: float) -> None:
        pass

    async def breach(self) -> str | None:
        if await asyncio.to_thread(_ran_out_of_memory, self.name):
            return f"used more than {self._memory_mb} MB of memory"
        return None

    async def destroy(self) -> str:
        """With its input closed the bootloader ends, and the client waits out the removal."""
        exit_code = None
        with contextlib.suppress(OSError, RuntimeError):  # closed already
            self.writer.write_eof()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LEAVING_SECONDS):
                await self._discard_output()
                exit_code = await self._client.wait()
        self._client.cut()
        self._client.kill()
        await self._client.wait()
        if exit_code != 0:
            await self._driver.remove({self.name})
        return await self._client.complaint()

    async def _discard_output(self) -> None:
        with contextlib.suppress(OSError):
            while await self.reader.read(1 << 16):
                await asyncio.sleep(0)


def _process_limit(settings: SandboxSettings) -> list[str]:
    if "runsc" not in (settings.runtime or ""):
        return [f"--pids-limit={settings.processes}"]
    # gVisor needs several of the host's threads for each process, and dies if it is refused one.
    return [f"--ulimit=nproc={settings.processes}", f"--pids-limit={8 * settings.processes + 256}"]


def _ran_out_of_memory(name: str) -> bool:
    """A container removes itself, so only the engine's events remember."""
    try:
        now = labels.docker("info", "--format", "{{.SystemTime}}", timeout_seconds=20).strip()
        query = ("--since=1", f"--until={now}", f"--filter=container={name}", "--filter=event=oom")
        return bool(labels.docker("events", *query, timeout_seconds=20).strip())
    except NoSandbox:
        return False


def _check_engine(settings: SandboxSettings) -> int:
    """Returns the engine's count of cores."""
    engine = json.loads(labels.docker("info", "--format", "{{json .}}", timeout_seconds=20))
    if errors := engine.get("ServerErrors"):
        raise NoSandbox(f"no engine answers ({' '.join(errors[0].split())})")
    for key, limit in _ENFORCED.items():
        if not engine.get(key):
            raise NoSandbox(f"the engine cannot enforce a {limit} limit; give it cgroups")
    if settings.runtime and settings.runtime not in engine["Runtimes"]:
        raise NoSandbox(
            f"the engine has no runtime named {settings.runtime}. "
            "For gVisor, run `sudo runsc install` and restart Docker"
        )
    return int(engine["NCPU"])
