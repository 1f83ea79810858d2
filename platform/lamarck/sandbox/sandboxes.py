"""The one way to run untrusted code."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import structlog

from lamarck.sandbox import halt
from lamarck.sandbox.choice import choose
from lamarck.sandbox.dependencies import DependencyStore
from lamarck.sandbox.pool import Pool
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.scratch import Loans, ScratchStore
from lamarck.sandbox.session import Session
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import Ending, Launch, NoSandbox, Outcome

log = structlog.get_logger()


async def open_sandboxes(
    settings: SandboxSettings,
    colony_id: str,
    state_dir: Path,
    clock: Callable[[], float] = time.time,
) -> "Sandboxes":
    """Choose a driver and prove that it starts a sandbox, or raise NoSandbox with the fix.

    Leftovers are not touched, since another process may own them: see `Sandboxes.kill_all`.
    """
    roster = Roster(state_dir)
    roster.create()
    pool, why = await choose(settings, colony_id, state_dir, roster)
    return Sandboxes(settings, colony_id, state_dir, pool, why, clock)


class Sandboxes:
    def __init__(
        self,
        settings: SandboxSettings,
        colony_id: str,
        state_dir: Path,
        pool: Pool,
        why: str,
        clock: Callable[[], float],
    ) -> None:
        self.driver_name = pool.driver.name
        self.limits_are_hard = pool.driver.limits_are_hard
        self.why = why
        self._settings, self._colony_id, self._state_dir = settings, colony_id, state_dir
        self._pool, self._clock = pool, clock
        self._roster, self._scratch = Roster(state_dir), ScratchStore(state_dir)
        self.dependencies = DependencyStore(state_dir, pool.driver.system)
        self._sessions: set[Session] = set()
        self._closed = False

    async def run(self, launch: Launch) -> Outcome:
        """Run in a fresh sandbox. Nothing that an agent does raises here; cancelling kills."""
        if launch.selftest and (launch.token or launch.services):
            raise ValueError("A self-test takes no token and no service.")
        if self._closed:
            return Outcome(Ending.KILLED, detail="the platform is shutting down")
        with ExitStack() as stack:
            scratch = dependencies = None
            if launch.scratch is not None and self._settings.scratch_cap_mb:
                scratch = stack.enter_context(closing(self._scratch.lend(launch.scratch)))
            if launch.dependencies:
                if not launch.installs and not self.dependencies.has(launch.dependencies):
                    return Outcome(Ending.LOST, detail="its dependencies are not installed")
                dependencies = self.dependencies.lend(launch.dependencies)
                stack.enter_context(closing(dependencies))
            loans = Loans(scratch, dependencies)
            session = Session(launch, self._settings, self._pool, self._roster, loans, self._clock)
            self._sessions.add(session)
            stack.callback(self._sessions.discard, session)
            outcome = await session.outcome()
            if dependencies and launch.installs and outcome.exit_code == 0 and not outcome.dropped:
                await self.dependencies.keep(dependencies)
            return outcome

    async def running(self) -> set[str]:
        """The runs that have a sandbox, an earlier process's among them."""
        await self._pool.settle()
        names = await self._pool.driver.names()
        on_record = {run for name, run in self._roster.runs().items() if name in names}
        return on_record | {session.run for session in self._sessions}

    async def kill(self, run: str) -> None:
        """Return once the run's sandbox is gone. Raises NoSandbox if it could not be removed."""
        await asyncio.gather(*(session.kill() for session in self._sessions if session.run == run))
        await self._pool.settle()
        await self._remove({name for name, its in self._roster.runs().items() if its == run})

    async def kill_all(self) -> None:
        """End every sandbox of this colony, leftovers too. Call it holding the colony's lock."""
        await self._end_own()
        await self._remove(await self._pool.driver.names() | self._roster.runs().keys())
        self._scratch.remove_drafts()
        self.dependencies.remove_drafts()
        # An earlier process may have used another driver.
        if self.driver_name == "docker" or self._roster.uses_docker():
            try:
                await asyncio.to_thread(halt.kill_everything, self._colony_id, self._state_dir)
            except NoSandbox as error:
                log.warning("sandbox.leftovers_unknown", error=str(error))
            else:
                self._roster.note_docker(used=self.driver_name == "docker")

    async def keep_warm(self, count: int) -> None:
        """Keep so many sandboxes started ahead. Returns once they are ready."""
        await self._pool.keep_warm(0 if self._closed else count)

    async def expect_none(self) -> None:
        """Returns once those started ahead are gone."""
        await self._pool.keep_warm(0)
        await self._pool.settle()

    def expect_more(self) -> None:
        """From the next run on, keep as many started ahead as the settings say."""
        self._pool.wanted = 0 if self._closed else self._settings.warm

    async def has_scratch(self, agent: str) -> bool:
        return self._scratch.exists(agent)

    async def close(self) -> None:
        """End the sandboxes that this object started."""
        self._closed = True
        await self._pool.keep_warm(0)
        await self._end_own()

    async def _end_own(self) -> None:
        await asyncio.gather(self._pool.drop_spares(), *(s.kill() for s in self._sessions))
        await self._pool.settle()

    async def _remove(self, names: set[str]) -> None:
        if names:
            await self._pool.driver.remove(names)
        for name in names:
            self._roster.forget(name)
