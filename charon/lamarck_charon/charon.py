"""Charon destroys what has been condemned, and believes only a check that finds it gone."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import structlog
from sqlalchemy import Connection

from lamarck_charon import registry, teardown
from lamarck_charon.destroyer import Destroyer, Lister, NotNow
from lamarck_charon.registry import Resource, State
from lamarck_charon.rules import Patience, unblocked
from lamarck_ledger import flags
from lamarck_ledger.db import Database
from lamarck_ledger.errors import Conflict

log = structlog.get_logger()

AGENTS_AT_ONCE = 16
RESOURCES_AT_ONCE = 4


@dataclass(frozen=True, slots=True)
class Swept:
    orphans: list[Resource]
    """What the sweep condemned, as it was before the attempt to destroy it."""
    unlisted: list[str]
    """Kinds that could not be listed, so orphans may remain. Each is flagged."""


class Charon:
    def __init__(
        self, db: Database, destroyers: Mapping[str, Destroyer], patience: Patience | None = None
    ) -> None:
        """`destroyers` is by kind. A resource of any other kind ends up flagged."""
        self._db = db
        self._destroyers = dict(destroyers)
        self._patience = patience or Patience()
        self._places = asyncio.Semaphore(AGENTS_AT_ONCE)
        self._turns: WeakValueDictionary[str | None, asyncio.Lock] = WeakValueDictionary()

    def add(self, kind: str, destroyer: Destroyer) -> None:
        """For a part that is wired later. Call it before any work."""
        if kind in self._destroyers:
            raise ValueError(f"The kind {kind} has a destroyer already.")
        self._destroyers[kind] = destroyer

    def condemn(self, conn: Connection, agent: str) -> None:
        teardown.condemn(conn, agent)

    async def work(self, agent: str | None = None, *, last_try: bool = False) -> None:
        """Carries out all that is due, for one agent or for all. Call it again and again.

        `last_try` is for when no later call will come: it waits out no back-off, and flags
        whatever fails.
        """
        agents = [agent] if agent else await self._db.read(teardown.agents_waiting)
        await asyncio.gather(*[self._work_for(each, last_try) for each in agents])

    async def retry(self, resource_id: int) -> Resource:
        """Tries again now, and returns the resource as it then stands.

        A declared resource needs its agent's credentials back first; they are revoked again after.
        """
        resource = await self._db.read(teardown.require_unfinished, resource_id)
        async with self._turn(resource.agent):
            if resource.kind == registry.DECLARED:
                await self._require_credentials(resource)
            await self._db.write(teardown.reopen, resource_id, self._last_kinds)
        # One try only, so that lent credentials never stay past the owner's command.
        await self._work_for(resource.agent, last_try=True)
        current = await self._db.read(registry.find, resource.kind, resource.ref)
        return current or replace(resource, state=State.GONE, error=None)

    async def resolve(self, resource_id: int) -> Resource:
        await self._db.write(teardown.resolve, resource_id)
        resource = await self._db.read(registry.get, resource_id)
        await self._work_for(resource.agent, last_try=False)
        return resource

    async def sweep(
        self, is_abandoned: Callable[[Resource], bool] | None = None, *, last_try: bool = False
    ) -> Swept:
        """Destroys things that exist unregistered, and live resources that `is_abandoned` names."""
        swept = Swept([], [])
        if is_abandoned:
            live = await self._db.read(registry.listing, states=[State.LIVE])
            if ids := [each.id for each in live if is_abandoned(each)]:
                swept.orphans.extend(await self._db.write(teardown.condemn_abandoned, ids))
        for kind, destroyer in self._destroyers.items():
            if isinstance(destroyer, Lister):
                await self._sweep_kind(kind, destroyer, swept)
        await self.work(last_try=last_try)
        return swept

    async def _sweep_kind(self, kind: str, lister: Lister, swept: Swept) -> None:
        key = f"sweep_failed:{kind}"
        try:
            # Listing before reading the registry cannot mistake a new thing for an orphan,
            # because each is registered before it exists.
            async with asyncio.timeout(self._patience.timeout_seconds):
                things = list(await lister.existing())
        except Exception as error:
            swept.unlisted.append(kind)
            summary = f"The sweep could not list resources of kind {kind}, so orphans may remain."
            await self._db.write(
                flags.raise_flag, "sweep_failed", summary, key=key, text=_describe(error)
            )
            return
        swept.orphans.extend(await self._db.write(teardown.adopt_orphans, kind, things))
        await self._db.write(flags.resolve_key, key)

    @property
    def _last_kinds(self) -> set[str]:
        return {kind for kind, each in self._destroyers.items() if each.goes_last}

    def _turn(self, agent: str | None) -> asyncio.Lock:
        return self._turns.setdefault(agent, asyncio.Lock())

    async def _work_for(self, agent: str | None, last_try: bool) -> None:
        patience = replace(self._patience, attempts=1) if last_try else self._patience
        put_off: set[int] = set()
        async with self._turn(agent), self._places:
            while True:
                condemned = await self._db.read(teardown.condemned, agent)
                due = [
                    each
                    for each in unblocked(condemned, self._last_kinds)
                    if each.id not in put_off
                    and (last_try or (each.next_attempt_at or 0) <= self._db.clock())
                ]
                if not due:
                    return
                # A slow host must not keep private data from being erased.
                due.sort(key=lambda each: each.kind == registry.DECLARED)
                batch = due[:RESOURCES_AT_ONCE]
                await asyncio.gather(*[self._attempt(each, patience, put_off) for each in batch])

    async def _attempt(self, resource: Resource, patience: Patience, put_off: set[int]) -> None:
        try:
            async with asyncio.timeout(patience.timeout_seconds):
                problem = await self._destroy(resource)
        except NotNow:
            put_off.add(resource.id)
            return
        except Exception as error:
            problem = _describe(error)
        if problem is None:
            await self._db.write(teardown.note_gone, resource)
        else:
            log.warning("resource not gone", resource=resource.id, kind=resource.kind)
            await self._db.write(teardown.note_failure, resource, problem, patience)

    async def _destroy(self, resource: Resource) -> str | None:
        """Returns why the resource does not count as gone, or None when it does."""
        destroyer = self._destroyers.get(resource.kind)
        if destroyer is None:
            return f"nothing here can destroy a resource of kind {resource.kind}"
        if destroyer.goes_last and not resource.was_found and await destroyer.exists(resource):
            await self._db.write(teardown.note_found, resource)
        await destroyer.destroy(resource)
        if await destroyer.exists(resource) is not False:
            return "it was still there after being destroyed"
        return None

    async def _require_credentials(self, resource: Resource) -> None:
        """Many services answer a stranger with 404, which a check would take for gone."""
        everything = await self._db.read(registry.listing, agent=resource.agent, states=list(State))
        for each in everything:
            destroyer = self._destroyers.get(each.kind)
            if each.was_found and not (destroyer and await destroyer.exists(each)):
                raise Conflict(
                    f"The credentials of {resource.agent} are revoked, and without them a check "
                    "proves nothing. Grant it the secret again and retry, or remove the resource "
                    f"yourself and run `lamarck resources resolve {resource.id}`."
                )


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return str(error) or type(error).__name__
