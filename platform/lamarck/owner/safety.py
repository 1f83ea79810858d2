"""The kill switch and the vault."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.runs.runner import Runs
from lamarck.settings.known_secrets import KnownSecrets
from lamarck_charon import registry
from lamarck_gateway import permits
from lamarck_gateway.secrets.vault import Binding, Vault
from lamarck_gateway.stop import StopMarker
from lamarck_ledger import events
from lamarck_ledger.db import Database

_STOPPED, _STARTED = "colony.stopped", "colony.started"


@dataclass(frozen=True)
class SafetyActions:
    db: Database
    marker: StopMarker
    runs: Runs
    vault: Vault
    known: KnownSecrets

    async def stop(self) -> None:
        self.marker.engage("the owner")
        await self.runs.stop_all()
        await self.record_switch()

    async def start(self) -> None:
        await self.record_switch()
        # A run that the stop caught must not carry on because the release came quickly.
        if self.marker.engaged():
            await self.runs.stop_all()
        self.marker.release()
        await self.record_switch()

    async def record_switch(self) -> None:
        """`lamarck stop` writes only the marker, so the audit trail catches up here."""

        def differs(conn: Connection) -> bool:
            last = events.before(conn, limit=1, kinds=[_STOPPED, _STARTED])
            return self.marker.engaged() != (bool(last) and last[0].kind == _STOPPED)

        def record(conn: Connection) -> None:
            if differs(conn):
                stopped = self.marker.engaged()
                if stopped:
                    permits.revoke_all(conn)
                events.record(conn, _STOPPED if stopped else _STARTED, actor="owner")

        if await self.db.read(differs):
            await self.db.write(record)

    async def set_secret(
        self, name: str, value: str, hosts: Sequence[str], agents: Sequence[str] = ()
    ) -> Binding:
        def store(conn: Connection) -> Binding:
            for agent in agents:
                # Charon may need a new secret to remove what a dead agent left.
                if not registry.listing(conn, agent=agent, states=[registry.State.FAILED]):
                    records.get_living(conn, agent)
            return self.vault.put(conn, name, value, hosts, agents)

        binding = await self.db.write(store)
        self.known.add(await self.db.read(self.vault.values))
        return binding

    async def remove_secret(self, name: str) -> None:
        await self.db.write(self.vault.remove, name)

    async def secrets(self) -> list[Binding]:
        """Names and bindings. No action ever returns a value."""
        return await self.db.read(self.vault.listing)
