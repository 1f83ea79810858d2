"""The colony as a whole: its settings, its inbox and its audit trail."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel

from lamarck.episodes import log
from lamarck.settings.file import BadSettings
from lamarck.settings.live import LiveSettings
from lamarck_gateway.stop import StopMarker
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database
from lamarck_ledger.events import Event
from lamarck_ledger.flags import Flag


class ColonyReport(BaseModel):
    stopped: bool
    settings_problem: str | None
    episodes: int
    open_flags: int
    latest_event: int


class RulesReport(BaseModel):
    """The last valid version of each file."""

    settings: str
    constitution: str


@dataclass(frozen=True)
class ColonyActions:
    db: Database
    settings: LiveSettings
    stop: StopMarker

    async def status(self) -> ColonyReport:
        problem = None
        try:
            await self.settings.current()
        except BadSettings as error:
            problem = str(error)
        return ColonyReport(
            stopped=self.stop.engaged(),
            settings_problem=problem,
            episodes=await self.db.read(log.count),
            open_flags=await self.db.read(flags.count_open),
            latest_event=await self.db.read(events.latest_id),
        )

    async def rules(self) -> RulesReport:
        revision = await self.settings.last_valid()
        return RulesReport(settings=revision.text, constitution=revision.constitution)

    async def set(self, key: str, value: str) -> None:
        await self.settings.set(key, value)

    async def set_constitution(self, text: str) -> None:
        await self.settings.set_constitution(text)

    async def flags(
        self,
        *,
        open_only: bool = True,
        agent: str | None = None,
        before: int | None = None,
        limit: int = 1000,
    ) -> list[Flag]:
        return await self.db.read(
            flags.list_flags, open_only=open_only, agent=agent, before=before, limit=limit
        )

    async def resolve_flag(self, flag: int) -> None:
        await self.db.write(flags.resolve, flag)

    async def events_after(
        self,
        cursor: int,
        *,
        limit: int,
        wait_seconds: float = 0,
        kinds: Collection[str] | None = None,
        agent: str | None = None,
    ) -> list[Event]:
        """Oldest first. With none yet, waits up to `wait_seconds` for something to happen."""
        commits = self.db.commits
        found = await self.db.read(events.after, cursor, limit=limit, kinds=kinds, agent=agent)
        if found or not wait_seconds:
            return found
        await self.db.changed(wait_seconds, since=commits)
        return await self.db.read(events.after, cursor, limit=limit, kinds=kinds, agent=agent)

    async def events_before(
        self,
        cursor: int | None,
        *,
        limit: int,
        kinds: Collection[str] | None = None,
        agent: str | None = None,
    ) -> list[Event]:
        """Newest first."""
        return await self.db.read(events.before, cursor, limit=limit, kinds=kinds, agent=agent)
