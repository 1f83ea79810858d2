"""One process owns a colony. The others are its guests, and find it through a small file."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from enum import IntEnum

from lamarck.folder import ColonyFolder, write_whole


class Stay(IntEnum):
    """How long a command needs the colony.

    A host waits for its guests, so a command joins only one that stays at least as long.
    """

    MOMENT = 0
    EPISODE = 1
    RUN = 2
    SERVER = 3


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    token: str = field(repr=False)
    stay: int

    @property
    def lasting(self) -> bool:
        """False for a command that serves only while it runs."""
        return self.stay == Stay.SERVER

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"


@contextmanager
def owning(folder: ColonyFolder) -> Iterator[bool]:
    """Yields whether this process got the colony. The system lets go if the process dies."""
    with folder.lock.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            owned = False
        else:
            owned = True
            withdraw(folder)
        try:
            yield owned
        finally:
            if owned:
                withdraw(folder)


@contextmanager
def visiting(folder: ColonyFolder) -> Iterator[None]:
    """While this lasts, a command that is serving will not leave."""
    with (folder.state / "guests").open("a") as guests:
        fcntl.flock(guests, fcntl.LOCK_SH)
        yield


@contextmanager
def without_guests(folder: ColonyFolder) -> Iterator[None]:
    with (folder.state / "guests").open("a") as guests:
        fcntl.flock(guests, fcntl.LOCK_EX)
        yield


def announce(folder: ColonyFolder, address: Address) -> None:
    write_whole(folder.server_address, json.dumps(asdict(address)).encode())


def withdraw(folder: ColonyFolder) -> None:
    folder.server_address.unlink(missing_ok=True)


def announced(folder: ColonyFolder) -> Address | None:
    try:
        return Address(**json.loads(folder.server_address.read_bytes()))
    except FileNotFoundError:
        return None
