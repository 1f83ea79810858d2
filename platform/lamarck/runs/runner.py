"""Runs an agent's code, and stops it."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.runs.sandboxes import CurrentSandboxes
from lamarck.sandbox.sandboxes import Sandboxes
from lamarck.sandbox.spec import Dependencies, Ending, Launch, Locator, Outcome, Service
from lamarck_charon import registry
from lamarck_gateway import permits
from lamarck_gateway.permits import Endpoint
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.db import Database, now
from lamarck_ledger.errors import Conflict, LamarckError
from lamarck_ledger.money.accounts import TREASURY

SANDBOX = "sandbox"
SCRATCH = "scratch"
_POLL_SECONDS = 0.05
# Starting the sandbox and installing packages come before the harness's own clock.
_PERMIT_GRACE_SECONDS = 900
_INSTALL_SECONDS = 900


class Stopped(Conflict):
    def __init__(self) -> None:
        super().__init__("The colony is stopped. `lamarck start` releases it.")


class InstallFailed(LamarckError):
    """Dependencies could not be installed. That is no agent's fault."""


@dataclass(frozen=True)
class Terms:
    """What a run may reach, and who pays."""

    payer: str
    cap: int | None
    endpoints: frozenset[Endpoint] = frozenset(Endpoint)
    sealed: bool = False
    label: str = "episode"
    model: str | None = None  # the alias that answers every call, whatever is asked for


@dataclass
class _Running:
    agent: str | None
    doomed: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Runs:
    def __init__(
        self,
        db: Database,
        sandboxes: CurrentSandboxes,
        stop: StopMarker,
        services: Mapping[Service, Locator],
        ca_pem: Callable[[], bytes],
    ) -> None:
        self._db = db
        self._sandboxes = sandboxes
        self._stop = stop
        self._services = services
        self._ca_pem = ca_pem
        self._running: dict[str, _Running] = {}
        self._installing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._closing = False

    def require_started(self) -> None:
        if self._stop.engaged():
            raise Stopped
        if self._closing:
            raise Conflict("The server is shutting down.")

    async def require_sandbox(self) -> None:
        await self._sandboxes.get()

    async def run(self, launch: Launch, agent: str | None, terms: Terms | None = None) -> Outcome:
        """Without terms the sandbox gets no token and reaches nothing.

        `agent` is None for code that belongs to no agent yet, such as an unborn child's.
        """
        self.require_started()
        if launch.dependencies and not launch.installs:
            await self.install(launch.dependencies)
        sandboxes = await self._sandboxes.for_a_run()
        running = self._running[launch.run] = _Running(agent)
        try:
            resource, token = await self._db.write(_begin, launch, agent, terms)
            try:
                if terms:
                    reached = {
                        s: at for s, at in self._services.items() if s.value in terms.endpoints
                    }
                    launch = replace(launch, token=token, services=reached, ca_pem=self._ca_pem())
                elif launch.selftest:  # it has the variables that an episode would
                    launch = replace(launch, ca_pem=self._ca_pem())
                return await self._watch(sandboxes, launch, running)
            finally:
                await self._db.write(_end, launch.run, resource)
        finally:
            del self._running[launch.run]
            running.ended.set()

    async def install(self, recipe: Dependencies) -> None:
        """Unless that has been done. The command reaches the egress proxy and nothing else."""
        store = (await self._sandboxes.get()).dependencies
        async with self._installing.setdefault(store.key(recipe), asyncio.Lock()):
            if store.has(recipe):
                return
            launch = Launch(
                *(f"install-{secrets.token_hex(6)}", recipe.command, {}, {}, _INSTALL_SECONDS),
                job_files=recipe.files,
                workdir="/job",
                dependencies=recipe,
                installs=True,
            )
            terms = Terms(TREASURY, 0, frozenset({Endpoint.EGRESS}), label="install")
            outcome = await self.run(launch, None, terms)
        if outcome.exit_code != 0 or outcome.dropped:
            self.require_started()
            said = (outcome.errors or outcome.output).strip()[-1500:]
            raise InstallFailed(
                f"The dependencies could not be installed: {outcome.detail or outcome.dropped[0]}. "
                f"Their hosts must be in egress.allow, and they must fit in half of "
                f"sandbox.memory_mb.\n{said}".strip()
            )

    async def stop_agent(self, agent: str) -> None:
        """Returns once none of its sandboxes runs. Change its status first, or more may start."""
        await self._doom([run for run in self._running.values() if run.agent == agent])

    async def stop_all(self) -> None:
        await self._doom(list(self._running.values()))
        await self._sandboxes.end_spares()

    async def close(self) -> None:
        self._closing = True
        await self.stop_all()

    def is_running(self, run: str) -> bool:
        return run in self._running

    async def _doom(self, runs: list[_Running]) -> None:
        for run in runs:
            run.doomed = True
        for run in runs:
            await run.ended.wait()

    async def _watch(self, sandboxes: Sandboxes, launch: Launch, running: _Running) -> Outcome:
        def must_stop() -> bool:
            running.doomed = running.doomed or self._closing or self._stop.engaged()
            return running.doomed

        if must_stop():
            return Outcome(Ending.KILLED, detail="stopped before it began")
        task = asyncio.create_task(sandboxes.run(launch))
        try:
            while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
                if must_stop():
                    await sandboxes.kill(launch.run)
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        outcome = task.result()
        if self._stop.engaged():
            await sandboxes.expect_none()
        # With its calls cut, a harness may crash or give up quietly. Neither says anything of it.
        if must_stop() and (outcome.exit_code != 0 or launch.token):
            return replace(outcome, ending=Ending.KILLED, exit_code=None, detail="stopped")
        return outcome


def _begin(
    conn: Connection, launch: Launch, name: str | None, terms: Terms | None
) -> tuple[int, str | None]:
    agent = records.get_active(conn, name) if name else None
    if launch.scratch and launch.keep_scratch:
        registry.register(
            conn, kind=SCRATCH, ref=launch.scratch, agent=launch.scratch, name="/scratch"
        )
    resource = registry.register(conn, kind=SANDBOX, ref=launch.run, agent=name, name=launch.run)
    if terms is None:
        return resource, None
    issued = permits.issue(
        conn,
        run=launch.run,
        payer=terms.payer,
        agent=name,
        lineage=agent.lineage if agent else None,
        cap=terms.cap,
        endpoints=terms.endpoints,
        expires_at=now(conn) + launch.wall_clock_seconds + _PERMIT_GRACE_SECONDS,
        sealed=terms.sealed,
        label=terms.label,
        model=terms.model,
    )
    return resource, issued.token


def _end(conn: Connection, run: str, resource: int) -> None:
    permits.revoke_run(conn, run)
    registry.mark_gone(conn, resource)
