"""The colony as a whole: its settings, its inbox and its audit trail."""

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from lamarck.episodes import log
from lamarck.settings import fields
from lamarck.settings.economy import Economy
from lamarck.settings.file import BadSettings
from lamarck.settings.live import LiveSettings
from lamarck_gateway.stop import StopMarker
from lamarck_ledger import events, flags, tables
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
        return await self.db.read(
            lambda conn: ColonyReport(
                stopped=self.stop.engaged(),
                settings_problem=problem,
                episodes=log.count(conn),
                open_flags=flags.count_open(conn),
                latest_event=events.latest_id(conn),
            )
        )

    def pulse(self) -> object:
        """Differs from its last value once anything has happened. It costs no query."""
        return self.db.commits, self.stop.engaged()

    async def is_readable(self) -> bool:
        """True, or it raises."""
        return await self.db.read(events.latest_id) >= 0

    async def rules(self) -> RulesReport:
        revision = await self.settings.last_valid()
        return RulesReport(settings=revision.text, constitution=revision.constitution)

    async def set(self, key: str, value: str) -> None:
        await self.settings.set(key, value)

    async def economy(self) -> Economy:
        return (await self.settings.last_valid()).economy

    async def allow_host(self, host: str) -> None:
        allowed = fields.setting_in((await self.settings.current()).text, "egress.allow")
        if len(host.split()) != 1:
            raise BadSettings("Name one host, such as example.com.")
        if host not in allowed.written.splitlines():
            await self.set(allowed.key, allowed.as_yaml(f"{allowed.written}\n{host}"))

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
        run: str | None = None,
    ) -> list[Event]:
        """Newest first."""
        return await self.db.read(
            events.before, cursor, limit=limit, kinds=kinds, agent=agent, run=run
        )

    def export_events(
        self, *, kind: str | None = None, agent: str | None = None, run: str | None = None
    ) -> Iterator[str]:
        """JSON Lines, oldest first, up to the present. Each piece blocks on a read."""
        cursor, end, kinds = 0, self.db.read_sync(events.latest_id), [kind] if kind else None
        while cursor < end and (
            page := self.db.read_sync(
                events.after, cursor, limit=500, kinds=kinds, agent=agent, run=run
            )
        ):
            cursor = page[-1].id
            yield "".join(json.dumps(asdict(event)) + "\n" for event in page if event.id <= end)

    async def event_kinds(self) -> list[str]:
        """Every kind that has been recorded, at one look-up in the index for each."""

        def read(conn: Connection) -> list[str]:
            kind, found = tables.events.c.kind, [""]
            while following := conn.scalar(select(func.min(kind)).where(kind > found[-1])):
                found.append(following)
            return found[1:]

        return await self.db.read(read)
