"""Who may come in: one-time links, browser sessions and tokens for programs.

Only hashes are stored. None of these is a permit, and no permit is one of these.
"""

import hashlib
import secrets
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Column, Connection, Double, Row, String, Table, or_, select

from lamarck.settings.live import LiveSettings
from lamarck_gateway.permits import hash_token
from lamarck_ledger import events
from lamarck_ledger.db import Database, metadata, now
from lamarck_ledger.errors import NotFound

DAY_SECONDS = 86_400
LINK_SECONDS = DAY_SECONDS
MAX_LABEL_CHARACTERS = 100

credentials = Table(
    "owner_credentials",
    metadata,
    Column("id", String, primary_key=True),
    Column("digest", String, nullable=False, unique=True),
    Column("kind", String, nullable=False),
    Column("role", String, nullable=False),
    Column("label", String, nullable=False),
    Column("made_at", Double, nullable=False),
    Column("expires_at", Double),
)


class Role(StrEnum):
    OWNER = "owner"
    READER = "read-only"


class Kind(StrEnum):
    LINK = "link"
    SESSION = "session"
    TOKEN = "token"


class Credential(BaseModel):
    id: str
    kind: Kind
    role: Role
    label: str
    made_at: float
    expires_at: float | None


class NewCredential(Credential):
    secret: str
    """Shown this once."""


class NewSession(NewCredential):
    key: str
    """Needed for any change. The secret is made from it, and does not give it away."""


def secret_of(key: str) -> str:
    return f"lmo_{hashlib.sha256(key.encode()).hexdigest()[:40]}"


def _credential(row: Row[Any]) -> Credential:
    return Credential(**row._asdict())


def _valid(conn: Connection) -> Any:
    expiry = credentials.c.expires_at
    return select(credentials).where(or_(expiry.is_(None), expiry > now(conn)))


def _issue(
    conn: Connection, kind: Kind, role: Role, label: str, seconds: float | None, key: str = ""
) -> NewCredential:
    conn.execute(credentials.delete().where(credentials.c.expires_at <= now(conn)))
    made = NewCredential(
        id=secrets.token_hex(4),
        kind=kind,
        role=role,
        label=label[:MAX_LABEL_CHARACTERS],
        made_at=now(conn),
        expires_at=None if seconds is None else now(conn) + seconds,
        secret=secret_of(key or secrets.token_hex()),
    )
    row = made.model_dump(exclude={"secret"})
    conn.execute(credentials.insert().values(digest=hash_token(made.secret), **row))
    facts = {"id": made.id, "kind": kind, "role": role}
    events.record(conn, "access.granted", actor="owner", facts=facts)
    return made


def _find(conn: Connection, kind: Kind, secret: str) -> Credential | None:
    named = (credentials.c.digest == hash_token(secret), credentials.c.kind == kind)
    row = conn.execute(_valid(conn).where(*named)).first()
    return _credential(row) if row else None


def _remove(conn: Connection, credential: str) -> bool:
    return conn.execute(credentials.delete().where(credentials.c.id == credential)).rowcount > 0


@dataclass(frozen=True)
class AccessActions:
    db: Database
    settings: LiveSettings

    async def public_url(self) -> str | None:
        return (await self.settings.last_valid()).settings.console.url

    async def link(self, role: Role, local_url: str) -> str:
        """A URL that signs one browser in, once."""
        base = await self.public_url() or local_url
        made = await self.db.write(_issue, Kind.LINK, role, "", LINK_SECONDS)
        return f"{base}/login?code={made.secret}"

    async def token(self, role: Role, label: str, days: float | None = None) -> NewCredential:
        return await self.db.write(_issue, Kind.TOKEN, role, label, days and days * DAY_SECONDS)

    async def sign_in(self, code: str) -> NewSession | None:
        """Trades a link's code for a session. None when the code is wrong, old or used."""
        days = (await self.settings.last_valid()).settings.console.session_days

        def trade(conn: Connection, link: Credential) -> NewSession | None:
            if not _remove(conn, link.id):
                return None
            key = secrets.token_hex()
            made = _issue(conn, Kind.SESSION, link.role, "", days * DAY_SECONDS, key)
            return NewSession(**made.model_dump(), key=key)

        # Read first, so that a stranger's guesses never queue at the one writer.
        link = await self.find(Kind.LINK, code)
        return await self.db.write(trade, link) if link else None

    async def find(self, kind: Kind, secret: str) -> Credential | None:
        return await self.db.read(_find, kind, secret) if secret else None

    async def listing(self) -> list[Credential]:
        """Newest first."""

        def read(conn: Connection) -> list[Credential]:
            rows = conn.execute(_valid(conn).order_by(credentials.c.made_at.desc()))
            return [_credential(row) for row in rows]

        return await self.db.read(read)

    async def revoke(self, credential: str) -> None:
        def remove(conn: Connection) -> None:
            if not credential.isalnum() or not _remove(conn, credential):
                raise NotFound(
                    f"No link, session or token has the id {credential!r:.40}. "
                    "`lamarck access ls` lists them."
                )
            events.record(conn, "access.revoked", actor="owner", facts={"id": credential})

        await self.db.write(remove)
