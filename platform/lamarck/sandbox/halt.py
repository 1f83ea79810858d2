"""The sandboxes' half of the kill switch. It needs no server, lock, database or settings."""

import contextlib
from pathlib import Path

from lamarck.sandbox import labels
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.spec import NoSandbox


def kill_everything(colony_id: str, state_dir: Path) -> int:
    """End the colony's sandboxes under every driver, and return how many were in use.

    Raises NoSandbox when some may be left.
    """
    roster = Roster(state_dir)
    in_use = roster.runs()
    with contextlib.suppress(OSError):  # it only lets a live server call the runs killed, not lost
        roster.note_halt()
    # This ends Docker's clients too, and a bootloader whose link is cut ends its container.
    killed = labels.kill_local(colony_id)
    try:
        killed |= labels.remove_containers(colony_id)
    except NoSandbox as error:
        if roster.uses_docker():
            raise NoSandbox(
                f"Every link was cut, but containers may be left: {error}. Look with "
                f"`docker ps --all --filter label={labels.DOCKER_LABEL}={colony_id}`."
            ) from error
    return len(killed & in_use.keys())
