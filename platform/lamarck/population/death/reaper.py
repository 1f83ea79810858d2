"""Death. One transaction makes it final, and Charon then destroys what the agent leaves."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from lamarck.agents import records
from lamarck.agents.records import Status, agents
from lamarck.jobs import board
from lamarck.population.births import requests
from lamarck.population.culls import cases, fitness
from lamarck.population.death.destroyers import CREDENTIALS, PRIVATE, holds_secrets
from lamarck.runs.runner import Runs
from lamarck_charon import registry
from lamarck_charon.charon import Charon
from lamarck_gateway import permits
from lamarck_gateway.secrets.vault import Vault
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text
from lamarck_ledger.events import Actor
from lamarck_ledger.money.accounts import WALLET
from lamarck_ledger.money.tables import accounts
from lamarck_ledger.money.transfers import return_estate

# Longer than one of Charon's attempts, so that each wait makes progress. An agent may declare a
# hundred things on a host that never answers.
MAX_WAIT_SECONDS = 75

type DeathHook = Callable[[Connection, str], object]


@dataclass(frozen=True)
class Reaper:
    db: Database
    runs: Runs
    vault: Vault
    charon: Charon
    _hooks: list[DeathHook] = field(default_factory=list)

    def on_death(self, hook: DeathHook) -> None:
        """`hook(conn, agent)` runs in the transaction that kills, before the estate returns."""
        self._hooks.append(hook)

    async def kill(self, name: str, cause: str, by: Actor = "platform") -> None:
        """`cause` is sealed into the audit trail, so it holds no agent's text."""
        await self.db.write(self.strike, name, cause, by)
        await self.bury([name])

    def strike(self, conn: Connection, name: str, cause: str, by: Actor) -> None:
        agent = records.get_living(conn, name)
        records.mark_dead(conn, name, cause)
        permits.revoke_agent(conn, name)
        board.forget(conn, name)
        requests.forget(conn, name)
        cases.close_at_death(conn, name)
        fitness.end(conn, name)
        flags.resolve_key(conn, f"proposal:{name}")
        for hook in self._hooks:
            hook(conn, name)
        estate = return_estate(conn, name, agent.lineage)
        facts = {"cause": cause, "estate": to_text(estate)}
        events.record(conn, "agent.died", actor=by, agent=name, facts=facts)
        registry.register(conn, kind=PRIVATE, ref=name, agent=name, name="private data")
        if holds_secrets(conn, self.vault, name):
            registry.register(conn, kind=CREDENTIALS, ref=name, agent=name, name="its secrets")
        self.charon.condemn(conn, name)

    async def bury(self, names: Collection[str]) -> None:
        """What follows `strike`. What a crash or a slow host leaves, Charon's next round does."""
        await asyncio.gather(*map(self.runs.stop_agent, names))
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await asyncio.gather(*map(self.charon.work, names))

    async def collect_estates(self) -> None:
        """A hold that was settled, or a payment that came, after its agent's death."""
        for name, lineage in await self.db.read(_dead_with_money):
            await self.db.write(return_estate, name, lineage)


def _dead_with_money(conn: Connection) -> list[tuple[str, str]]:
    query = (
        select(agents.c.name, agents.c.lineage)
        .join(accounts, accounts.c.name == WALLET + agents.c.name)
        .where(agents.c.status == Status.DEAD, accounts.c.balance > 0)
    )
    return [(name, lineage) for name, lineage in conn.execute(query)]
