"""What a sandbox that was started ahead does while it waits for its order."""

import os
import select

from lamarck_boot.light import suppress

_PATIENCE_SECONDS = 0.1  # a sandbox that is needed at once gets its order sooner
_USUAL_START = "python3 -c 'import json, socket, encodings.idna, pathlib, subprocess, typing'"


def warm_up() -> bool:
    """Perhaps start a process that reads what most harnesses read first. The caller must end it.

    On fuse-overlayfs, common with rootless or nested Docker, each container has a cache of its
    own, and the first use of each file waits several times for a daemon.
    """
    if select.select([0], [], [], _PATIENCE_SECONDS)[0]:
        return False
    with suppress(OSError), open("/proc/self/mounts", "rb") as mounts:
        if b" / fuse" in mounts.read():
            no_link = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_RDWR, 0) for n in (0, 1, 2)]
            os.posix_spawn("/bin/sh", ["sh", "-c", _USUAL_START], os.environ, file_actions=no_link)
            return True
    return False
