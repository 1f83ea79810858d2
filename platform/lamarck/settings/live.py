"""Keeps the running colony in step with the owner's two files."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqlalchemy import Column, Connection, Float, Integer, Table, Text, select

from lamarck.folder import ColonyFolder, write_whole
from lamarck.settings.economy import Economy, economy_of
from lamarck.settings.file import BadSettings, parse, with_value
from lamarck.settings.model import Settings
from lamarck_ledger import events, flags
from lamarck_ledger.budget import apply_budget
from lamarck_ledger.db import Database, metadata, now

MAX_CONSTITUTION_CHARACTERS = 32_000
_FLAG = "settings_invalid"

revisions = Table(
    "settings_revisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    Column("settings", Text, nullable=False),
    Column("constitution", Text, nullable=False),
)


@dataclass(frozen=True)
class Revision:
    """One valid version of the owner's rules."""

    text: str
    constitution: str
    settings: Settings

    @classmethod
    def of(cls, text: str, constitution: str) -> "Revision":
        if not 0 < len(constitution.strip()) <= MAX_CONSTITUTION_CHARACTERS:
            raise BadSettings(
                f"constitution.md must hold 1 to {MAX_CONSTITUTION_CHARACTERS:,} characters."
            )
        return cls(text, constitution, parse(text))

    @cached_property
    def economy(self) -> Economy:
        return economy_of(self.settings)


class LiveSettings:
    def __init__(self, folder: ColonyFolder, db: Database) -> None:
        self._folder = folder
        self._paths = (folder.settings, folder.constitution)
        self._db = db
        self._reloading = asyncio.Lock()
        self._seen: object = None
        self._problem: str | None = None
        self._published: Revision | None = None
        self._before_use: list[Callable[[Settings], None]] = []

    def before_use(self, prepare: Callable[[Settings], None]) -> None:
        """`prepare` sees each revision before anything can act on it."""
        self._before_use.append(prepare)

    async def current(self) -> Revision:
        """The rules as the files now stand. Raises while they are invalid: nothing may spend."""
        if self._stamp() != self._seen:
            async with self._reloading:
                await self._reload()
        if self._problem or self._published is None:
            raise BadSettings(f"{self._problem} Spending is paused until that is fixed.")
        return self._published

    async def last_valid(self) -> Revision:
        """For reading and tearing down, which must go on while an edit is half done."""
        try:
            return await self.current()
        except BadSettings:
            if self._published is None and (stored := await self._db.read(_latest)):
                self._adopt(stored)
            if self._published is None:
                raise BadSettings(self._problem) from None
            return self._published

    async def set(self, key: str, value: str) -> None:
        text = with_value(_read(self._folder.settings), key, value)
        parse(text)
        await self._replace(self._folder.settings, text)

    async def set_constitution(self, text: str) -> None:
        Revision.of((await self.last_valid()).text, text)
        await self._replace(self._folder.constitution, text)

    async def _replace(self, path: Path, text: str) -> None:
        write_whole(path, text.encode())
        await self.current()

    def _stamp(self) -> object:
        try:
            stats = [path.stat() for path in self._paths]
        except OSError as error:
            return error.filename
        return [(stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in stats]

    async def _reload(self) -> None:
        stamp = self._stamp()
        if stamp == self._seen:
            return
        try:
            revision = read_revision(self._folder)
        except BadSettings as error:
            self._problem = str(error).rstrip(".") + "."
            await self._db.write(flags.raise_flag, _FLAG, self._problem, key=_FLAG)
        else:
            await self._db.write(_publish, revision)
            self._adopt(revision)
            self._problem = None
        self._seen = stamp

    def _adopt(self, revision: Revision) -> None:
        for prepare in self._before_use:
            prepare(revision.settings)
        self._published = revision


def read_revision(folder: ColonyFolder) -> Revision:
    return Revision.of(_read(folder.settings), _read(folder.constitution))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadSettings(f"{path.name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadSettings(f"{path.name} is not UTF-8 text; save it as UTF-8.") from None


def _latest(conn: Connection) -> Revision | None:
    row = conn.execute(select(revisions).order_by(revisions.c.id.desc()).limit(1)).first()
    try:
        return Revision.of(row.settings, row.constitution) if row else None
    except BadSettings:
        # An upgrade can drop a key or a model's price. The owner's corrected file must still load.
        return None


def _publish(conn: Connection, revision: Revision) -> None:
    flags.resolve_key(conn, _FLAG)
    before = _latest(conn)
    if before == revision:
        return
    row = {"at": now(conn), "settings": revision.text, "constitution": revision.constitution}
    number = conn.execute(revisions.insert().values(row).returning(revisions.c.id)).scalar_one()
    apply_budget(conn, revision.settings.budget)
    facts = {"revision": number, "changed": _changed(before, revision) if before else []}
    events.record(conn, "settings.published", actor="owner", facts=facts)


def _changed(before: Revision, after: Revision) -> list[str]:
    old, new = before.settings.model_dump(), after.settings.model_dump()
    keys = [
        f"{section}.{key}"
        for section in new
        for key in old[section] | new[section]
        if old[section].get(key) != new[section].get(key)
    ]
    return keys + ["constitution"] * (before.constitution != after.constitution)
