"""Runs a colony and its Owner API, for `lamarck up` or for the length of one command."""

import asyncio
import secrets
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager

from lamarck.app.colony import Colony, open_colony
from lamarck.app.console import serving_the_owner, sign_in_link
from lamarck.app.listener import LOOPBACK, bind
from lamarck.app.lock import Address, Stay, announce, withdraw
from lamarck.app.signals import ending_signals
from lamarck.folder import ColonyFolder


@asynccontextmanager
async def serving(
    colony: Colony,
    *,
    host: str = LOOPBACK,
    port: int = 0,
    lasting: bool = True,
    stay: Stay = Stay.MOMENT,
) -> AsyncIterator[Address]:
    """`stay` is that of a command which is not `lasting`."""
    with bind(host, port) as listener:
        port = listener.getsockname()[1]
        colony.core.listeners.add((host, port))
        address = Address(host, port, secrets.token_urlsafe(32), Stay.SERVER if lasting else stay)
        async with serving_the_owner(colony, address, listener):
            announce(colony.core.folder, address)
            try:
                yield address
            finally:
                # A command that starts from now on waits for the lock.
                withdraw(colony.core.folder)
                # First, so that whoever waits for an episode gets its result.
                await colony.wind_down()


def serve_until_signalled(
    folder: ColonyFolder,
    *,
    host: str,
    port: int,
    manual: bool,
    ready: Callable[[str, str], None],
    warn: Callable[[str], None],
) -> None:
    """`ready` gets the console's link and a line on the sandbox. The caller holds the lock."""

    async def serve() -> None:
        ending = asyncio.Event()
        for number in (signal.SIGINT, *ending_signals()):
            asyncio.get_running_loop().add_signal_handler(number, ending.set)
        async with open_colony(folder) as colony, serving(colony, host=host, port=port) as address:
            revision = await colony.core.settings.current()
            for problem in colony.core.secrets.unset_keys(revision.settings).values():
                warn(problem)
            sandboxes = await colony.core.sandboxes.get()
            await colony.stay_up(manual=manual)
            ready(await sign_in_link(colony, address), f"{sandboxes.driver_name}: {sandboxes.why}")
            await ending.wait()

    asyncio.run(serve())


@contextmanager
def serving_in_a_thread(folder: ColonyFolder, stay: Stay) -> Iterator[Address]:
    """With no scheduler. The caller holds the colony's lock."""
    started: Future[Address] = Future()
    ending: Future[None] = Future()

    async def serve() -> None:
        async with (
            open_colony(folder) as colony,
            serving(colony, lasting=False, stay=stay) as address,
        ):
            started.set_result(address)
            await asyncio.wrap_future(ending)

    def run() -> None:
        try:
            asyncio.run(serve())
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=run, name="colony")
    thread.start()
    try:
        yield started.result()
    finally:
        ending.set_result(None)
        thread.join()
