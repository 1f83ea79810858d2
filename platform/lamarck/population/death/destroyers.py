"""How Charon destroys each kind of thing that the platform makes for an agent."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.agents.records import Status
from lamarck.agents.turns import Turns
from lamarck.genomes.private import PrivateFiles
from lamarck.population.births import intents
from lamarck.population.death import erasure
from lamarck.runs.runner import SANDBOX, Runs
from lamarck.runs.sandboxes import CurrentSandboxes
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.scratch import ScratchStore
from lamarck.settings.live import LiveSettings
from lamarck_charon import recipes
from lamarck_charon.destroyer import Found, NotNow
from lamarck_charon.registry import Resource
from lamarck_gateway.egress import errands
from lamarck_gateway.egress.proxy import EgressProxy
from lamarck_gateway.secrets.vault import Vault
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

PRIVATE = "private"
CREDENTIALS = "credentials"
HURRY_SECONDS = 5


@dataclass(frozen=True)
class SandboxDestroyer:
    sandboxes: CurrentSandboxes
    runs: Runs
    roster: Roster
    goes_last = False

    async def destroy(self, resource: Resource) -> None:
        await (await self.sandboxes.get()).kill(resource.ref)

    async def exists(self, resource: Resource) -> bool:
        return resource.ref in await (await self.sandboxes.get()).running()

    async def existing(self) -> list[Found]:
        # A colony that has nothing on its roster can be ended on a host that has no driver.
        if not self.roster.runs():
            return []
        running = await (await self.sandboxes.get()).running()
        return [Found(run) for run in running if not self.runs.is_running(run)]

    def is_abandoned(self, resource: Resource) -> bool:
        return resource.kind == SANDBOX and not self.runs.is_running(resource.ref)


@dataclass(frozen=True)
class ScratchDestroyer:
    db: Database
    runs: Runs
    store: ScratchStore
    goes_last = False

    async def destroy(self, resource: Resource) -> None:
        await self.runs.stop_agent(resource.ref)
        await asyncio.to_thread(self.store.remove, resource.ref)

    async def exists(self, resource: Resource) -> bool:
        return self.store.exists(resource.ref)

    async def existing(self) -> list[Found]:
        dead = [agent.name for agent in await self.db.read(records.listing, Status.DEAD)]
        left = await asyncio.to_thread(lambda: list(filter(self.store.exists, dead)))
        return [Found(name, name) for name in left]


@dataclass(frozen=True)
class PrivateDataDestroyer:
    db: Database
    runs: Runs
    turns: Turns
    files: PrivateFiles
    folder: Path
    goes_last = False

    async def destroy(self, resource: Resource) -> None:
        name = resource.ref
        await self.runs.stop_agent(name)
        # An episode that the death cut short stores what it leaves before it gives up its turn.
        async with self.turns.of(name):
            self.files.erase(name)
            await self.db.write(erasure.settle_up, name)
        await asyncio.to_thread(erasure.empty_journal, self.db)

    async def exists(self, resource: Resource) -> bool:
        return self.files.exist(resource.ref) or await self.db.read(erasure.remains, resource.ref)

    async def existing(self) -> list[Found]:
        stored = {path.stem for path in self.folder.glob("*.zip")}
        return [Found(name) for name in stored - await self.db.read(_living_and_unborn)]


@dataclass(frozen=True)
class CredentialsDestroyer:
    db: Database
    vault: Vault
    goes_last = True

    async def destroy(self, resource: Resource) -> None:
        await self.db.write(self.vault.revoke_agent, resource.ref)

    async def exists(self, resource: Resource) -> bool:
        return await self.db.read(holds_secrets, self.vault, resource.ref)


@dataclass
class RecipeSender:
    egress: EgressProxy
    stop: StopMarker
    settings: LiveSettings
    _hurry_seconds: float | None = None  # What is left for all hosts together.

    async def __call__(self, request: recipes.Request) -> int:
        await self.require_open()
        if self._hurry_seconds is not None and self._hurry_seconds <= 0:
            raise NotNow("A command is waiting.")
        await self.egress.address()  # The proxy's start is not the host's delay.
        errand = errands.Request(request.method, request.url, request.headers, request.body)
        began = time.monotonic()
        try:
            async with asyncio.timeout(None if self._hurry_seconds is None else HURRY_SECONDS):
                sender = request.agent, request.lineage or request.agent
                return (await self.egress.send(*sender, errand)).status
        finally:
            if self._hurry_seconds is not None:
                self._hurry_seconds -= time.monotonic() - began

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """A silent host soon costs its attempt, and what is not sent by then waits its turn."""
        self._hurry_seconds = HURRY_SECONDS
        try:
            yield
        finally:
            self._hurry_seconds = None

    async def require_open(self) -> None:
        """While the proxy refuses everything, trying would only use up Charon's attempts."""
        if self.stop.engaged():
            raise NotNow("The colony is stopped, so nothing is sent. `lamarck start` releases it.")
        try:
            await self.settings.current()
        except LamarckError as error:
            raise NotNow(str(error)) from None


def holds_secrets(conn: Connection, vault: Vault, agent: str) -> bool:
    return any(agent in (binding.agents or ()) for binding in vault.listing(conn))


def _living_and_unborn(conn: Connection) -> set[str]:
    return {agent.name for agent in records.living(conn)} | set(intents.unfinished(conn))
