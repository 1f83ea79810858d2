"""The egress proxy, as the platform sees it."""

import asyncio
import secrets
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import structlog

from lamarck_gateway import permits
from lamarck_gateway.egress import errands, process
from lamarck_gateway.egress.authority import Identity, open_authority
from lamarck_gateway.egress.checkpoint import Checkpoint
from lamarck_gateway.egress.escort import Escort
from lamarck_gateway.egress.resolver import Resolver, system_resolver
from lamarck_gateway.egress.rules import EgressRules
from lamarck_gateway.gatekeeper import Gatekeeper
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_gateway.secrets.vault import Vault
from lamarck_ledger.db import Database
from lamarck_ledger.money.accounts import TREASURY

HOST = "127.0.0.1"

log = structlog.get_logger()


class EgressProxy:
    """Runs the proxy's process and answers its questions.

    `rules` and `redactor` are called for every request. The redactor must know the providers'
    keys and the vault's values. When either raises, or the server has not answered within
    `patience_seconds`, the request is refused.
    """

    def __init__(
        self,
        db: Database,
        gatekeeper: Gatekeeper,
        vault: Vault,
        rules: Callable[[], Awaitable[EgressRules]],
        redactor: Callable[[], Redactor],
        state_dir: Path,
        *,
        resolver: Resolver = system_resolver,
        patience_seconds: float = 60,
    ) -> None:
        self._db = db
        self._gatekeeper = gatekeeper
        self._colony_rules = rules
        self._checkpoint = Checkpoint(db, vault, self._rules, redactor, resolver)
        self._authority_path = state_dir.absolute() / "egress-authority.pem"
        self._patience_seconds = patience_seconds
        self._starting = asyncio.Lock()
        self._closed = False
        self._child: process.Child | None = None
        self._listener: tuple[asyncio.Server, Path] | None = None
        self._escorts: set[asyncio.Task[None]] = set()

    def ca_pem(self) -> bytes:
        """The certificate that a sandbox must trust."""
        return self._authority.certificate_pem()

    @property
    def pid(self) -> int | None:
        """The id of the proxy's process, while it runs."""
        return self._child.process.pid if self._child and self._child.alive else None

    async def address(self) -> tuple[str, int]:
        """Where the proxy listens. Starts it if it is not running, so ask for each connection."""
        async with self._starting:
            if self._closed:
                raise process.ProxyUnavailable("The egress proxy has been closed.")
            if self._child is None or not self._child.alive:
                if self._child is not None:
                    log.warning("the egress proxy died", code=self._child.process.returncode)
                await self._stop_child()
                self._child = await self._start_child()
            return HOST, self._child.port

    async def send(self, agent: str, lineage: str, request: errands.Request) -> errands.Reply:
        """Send a request on an agent's behalf, alive or dead, under its rules and secrets.

        A reply is always the host's own: for anything else this raises Refused.
        """
        address, run = await self.address(), f"errand-{secrets.token_hex(8)}"
        issued = await self._db.write(
            permits.issue,
            run=run,
            payer=TREASURY,
            agent=agent,
            lineage=lineage,
            cap=0,
            endpoints=[permits.Endpoint.EGRESS],
            expires_at=self._db.clock() + errands.TIMEOUT_SECONDS,
            label="errand",
        )
        try:
            return await errands.send(request, address, issued.token, self.ca_pem())
        finally:
            await self._db.write(permits.revoke_run, run)

    async def close(self) -> None:
        async with self._starting:
            self._closed = True
            await self._stop_child()
        for task in self._escorts:
            task.cancel()
        await asyncio.gather(*self._escorts, return_exceptions=True)

    @cached_property
    def _authority(self) -> Identity:
        return open_authority(self._authority_path)

    async def _rules(self) -> EgressRules:
        rules = await self._colony_rules()
        itself = [(HOST, self._child.port)] if self._child else []
        return replace(rules, listeners=[*rules.listeners, *itself])

    async def _start_child(self) -> process.Child:
        self.ca_pem()
        # Not in the colony's folder, whose path may be too long for a socket's address.
        socket_path = Path(tempfile.mkdtemp(prefix="lamarck-")) / "egress"
        self._listener = await asyncio.start_unix_server(self._accept, socket_path), socket_path
        return await process.start(socket_path, self._authority_path, self._patience_seconds)

    async def _stop_child(self) -> None:
        child, listener, self._child, self._listener = self._child, self._listener, None, None
        if child:
            await process.end(child.process)
        if listener:
            listener[0].close()
            shutil.rmtree(listener[1].parent, ignore_errors=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        escort = Escort(self._db, self._gatekeeper, self._checkpoint, writer)
        task = asyncio.create_task(escort.attend(reader))
        self._escorts.add(task)
        task.add_done_callback(self._escort_ended)

    def _escort_ended(self, task: asyncio.Task[None]) -> None:
        self._escorts.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a proxied connection was cut", cause=type(error).__name__)
