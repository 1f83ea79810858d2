"""Forwards the owner's inbox to one URL, in order, signed as Standard Webhooks specifies."""

import asyncio
import base64
import hmac
import html
import json
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime

import structlog
from sqlalchemy import BigInteger, Column, Connection, Table, select

from lamarck.folder import ColonyFolder
from lamarck.settings.live import LiveSettings
from lamarck.settings.model import Settings
from lamarck_gateway.secrets.keyfile import create_once
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database, metadata
from lamarck_ledger.flags import Flag

log = structlog.get_logger()

POLL_SECONDS = 1.0
TIMEOUT_SECONDS = 15
LONGEST_PAUSE_SECONDS = 600
FAILURES_BEFORE_FLAG = 4
_FAILING = "webhook_failing"

# At most one row: the last event that was dealt with.
cursor = Table("webhook_cursor", metadata, Column("event", BigInteger, nullable=False))


def signature(key: bytes, message_id: str, timestamp: int, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()


def payload(flag: Flag, colony: str) -> bytes:
    """What the agent itself wrote stays in the colony."""
    about = {"kind": flag.kind, "summary": flag.summary, "agent": flag.agent}
    message = {
        "type": "flag.raised",
        "timestamp": datetime.fromtimestamp(flag.raised_at, UTC).isoformat(),
        # Chat services show this field, and would read <...> in it as a link or a mention.
        "text": html.escape(f"{colony}: {flag.summary}", quote=False),
        "data": {"colony": colony, "flag": flag.id, **about},
    }
    return json.dumps(message).encode()


class Webhook:
    def __init__(
        self, db: Database, settings: LiveSettings, folder: ColonyFolder, environ: Mapping[str, str]
    ) -> None:
        self._db = db
        self._settings = settings
        self._folder = folder
        self._environ = environ

    def signing_secret(self) -> str:
        return "whsec_" + base64.b64encode(self._key()).decode()

    def url(self, settings: Settings) -> str:
        return self._environ.get(settings.console.webhook_url_env or "", "").strip()

    async def forward(self) -> None:
        """Runs until it is cancelled. A delivery is tried until it is taken or dealt with."""
        failures = 0
        while True:
            try:
                problem = await self._forward_waiting()
                failures = failures + 1 if problem else 0
                if failures >= FAILURES_BEFORE_FLAG:
                    summary = f"The inbox's webhook is failing: {problem}. It is still retried."
                    await self._db.write(flags.raise_flag, _FAILING, summary, key=_FAILING)
            except Exception:
                log.exception("webhook.broke")
                failures += 1
            await asyncio.sleep(min(POLL_SECONDS * 2 ** min(failures, 20), LONGEST_PAUSE_SECONDS))

    async def _forward_waiting(self) -> str | None:
        """What went wrong, in words that never hold the URL."""
        while (settings := (await self._settings.last_valid()).settings).console.webhook_url_env:
            if not (url := self.url(settings)):
                return f"{settings.console.webhook_url_env} is not set where the server runs"
            event, flag = await self._db.read(_next)
            if event is None:
                break
            if flag and (problem := await self._deliver(url, flag)):
                return problem
            await self._db.write(_advance, event, delivered=flag is not None)
        return None

    async def _deliver(self, url: str, flag: Flag) -> str | None:
        import httpx  # Slow to load, and every command loads this module for its table.

        body, sent_at = payload(flag, self._folder.root.name), int(self._db.clock())
        message_id = f"flag_{self._folder.colony_id()}_{flag.id}"
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(sent_at),
            "webhook-signature": signature(self._key(), message_id, sent_at, body),
        }
        try:
            # Loading the trusted certificates would hold up the loop.
            client = await asyncio.to_thread(httpx.AsyncClient, trust_env=False, timeout=None)
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                client,
                client.stream("POST", url, content=body, headers=headers) as reply,
            ):
                return None if reply.is_success else f"it answers HTTP {reply.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            return f"it cannot be reached ({type(error).__name__})"

    def _key(self) -> bytes:
        path = self._folder.keys / "webhook.key"
        if not path.exists():
            create_once(path, secrets.token_bytes(32))
        return path.read_bytes()


def _next(conn: Connection) -> tuple[int | None, Flag | None]:
    """The next flag to send and its event, or only how far the cursor may move."""
    raised = events.after(conn, conn.scalar(select(cursor)) or 0, limit=100, kinds=["flag.raised"])
    for event in raised:
        flag = flags.get(conn, event.facts["flag"])
        if flag.resolved_at is None and flag.kind != _FAILING:
            return event.id, flag
    return (raised[-1].id if raised else None), None


def _advance(conn: Connection, event: int, *, delivered: bool) -> None:
    conn.execute(cursor.delete())
    conn.execute(cursor.insert().values(event=event))
    if delivered:
        flags.resolve_key(conn, _FAILING)
