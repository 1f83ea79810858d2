"""One launch, from taking a sandbox to saying how it ended and whose doing that was."""

import asyncio
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

from lamarck.sandbox.connections import BrokenLink
from lamarck.sandbox.driver import Sandbox
from lamarck.sandbox.link import Link, Report, order_for
from lamarck.sandbox.pool import START_SECONDS, Pool
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.scratch import Loans
from lamarck.sandbox.settings import SandboxSettings
from lamarck.sandbox.spec import Ending, Launch, NoSandbox, Outcome
from lamarck.sandbox.text import one_line, storable
from lamarck_boot import wire
from lamarck_boot.wire import Result

_TICK_SECONDS = 0.5
_STALL_SECONDS = 5  # a tick this late means that the host slept, or that the server was frozen
_KILLED_EXIT_CODE = 128 + signal.SIGKILL
_MAX_DETAIL_BYTES = 600


class _Verdict(NamedTuple):
    ending: Ending
    detail: str = ""
    exit_code: int | None = None


_KILLED = _Verdict(Ending.KILLED, "stopped by the platform")


class Session:
    def __init__(
        self,
        launch: Launch,
        settings: SandboxSettings,
        pool: Pool,
        roster: Roster,
        loans: Loans,
        clock: Callable[[], float],
    ) -> None:
        self.run = launch.run
        self._launch, self._pool = launch, pool
        self._roster, self._loans, self._clock = roster, loans, clock
        self._order = order_for(launch, settings, loans, pool.driver.limits_are_hard)
        self._halt_before = roster.last_halt()
        self._began = time.monotonic()
        self._last_tick = clock()
        self._stalled = False
        self._link: Link | None = None
        self._report: Report | None = None
        self._interruption = _KILLED
        self._work = asyncio.create_task(self._carry_out())

    async def outcome(self) -> Outcome:
        try:
            while not self._work.done():
                await asyncio.wait([self._work], timeout=_TICK_SECONDS)
                self._tick()
        except asyncio.CancelledError:
            await self.kill()
            raise
        verdict = self._interruption if self._work.cancelled() else self._work.result()
        failed = verdict.ending is Ending.TIMEOUT or verdict.exit_code
        if self._stalled and failed:
            verdict = _Verdict(Ending.LOST, "the host slept, or the server was frozen")
        link, report = self._link, self._report
        kept, job = (link.intakes.get(s) if link else None for s in (wire.GENOME, wire.JOB))
        dropped = [*(kept.dropped if kept else ()), *(report.notes if report else ())]
        dropped += [f"/job/{note}" for note in job.dropped] if job else []
        return Outcome(
            ending=verdict.ending,
            exit_code=verdict.exit_code,
            output=storable(bytes(link.output[wire.STDOUT])) if link else "",
            errors=storable(bytes(link.output[wire.STDERR])) if link else "",
            detail=one_line(verdict.detail.encode(), _MAX_DETAIL_BYTES),
            genome=kept.genome if kept else None,
            job_files=job.genome if job and not job.lacked_room() else None,
            dropped=tuple(dropped),
            stub_calls=report.stub_calls if report else 0,
            seconds=time.monotonic() - self._began,
        )

    async def kill(self) -> None:
        self._interrupt(_KILLED)
        await asyncio.wait([self._work])
        await self._pool.settle()

    def _interrupt(self, verdict: _Verdict) -> None:
        if not self._work.cancelling():
            self._interruption = verdict
            self._work.cancel()

    def _halted(self) -> bool:
        return self._roster.last_halt() != self._halt_before

    def _tick(self) -> None:
        """The bootloader keeps the wall clock. This is for when it does not."""
        now = self._clock()
        self._stalled |= now - self._last_tick > _STALL_SECONDS
        self._last_tick = now
        if self._work.done() or self._report:
            return
        if self._halted():
            self._interrupt(_KILLED)
        elif self._link and self._link.started_at is not None:
            elapsed_seconds = asyncio.get_running_loop().time() - self._link.started_at
            overdue_seconds = elapsed_seconds - self._launch.wall_clock_seconds
            if overdue_seconds > _TICK_SECONDS:
                self._link.connections.close()
            if overdue_seconds > wire.EXPORT_SECONDS:
                self._interrupt(self._timeout())
        elif time.monotonic() - self._began > 2 * START_SECONDS:
            self._interrupt(_Verdict(Ending.LOST, "the sandbox never started its command"))

    async def _carry_out(self) -> _Verdict:
        try:
            try:
                return await self._attempt()
            except _NotStarted:  # a sandbox started ahead may have died while it waited
                return await self._attempt()
        except (NoSandbox, OSError, _NotStarted) as error:
            return _KILLED if self._halted() else _Verdict(Ending.LOST, str(error))

    async def _attempt(self) -> _Verdict:
        sandbox = await self._pool.take()
        destroying = None
        try:
            if self._halted():
                return _KILLED
            self._roster.assign(sandbox.name, self.run)
            sandbox.begin(self._launch.wall_clock_seconds)
            link = Link(sandbox.reader, sandbox.writer, self._launch, self._order, self._loans)
            self._link = link
            try:
                self._report = await link.converse()
            except BrokenLink as error:
                return _Verdict(Ending.LIMIT, f"broke the rules of the link: {error}")
            except (ConnectionError, EOFError):
                if self._halted():
                    return _KILLED
                if breach := await sandbox.breach():
                    return _Verdict(Ending.LIMIT, breach)
                destroying = self._pool.discard(sandbox)
                said = await asyncio.shield(destroying)
                detail = f"the sandbox ended without a word. {said[-400:]}".strip()
                if link.started_at is None:
                    raise _NotStarted(detail) from None
                return _Verdict(Ending.LOST, detail)
            if self._loans.scratch:
                await self._loans.scratch.commit()
            return await self._judge(self._report, sandbox)
        finally:
            if destroying is None:
                self._pool.discard(sandbox)

    async def _judge(self, report: Report, sandbox: Sandbox) -> _Verdict:
        if report.result is Result.TIMEOUT:
            return self._timeout()
        if report.result is Result.DOES_NOT_FIT:
            sizes = "sandbox.genome_mb, job_mb, tmp_mb or memory_mb"
            return _Verdict(Ending.LIMIT, f"its files do not fit; raise {sizes}")
        if report.exit_code == _KILLED_EXIT_CODE and (breach := await sandbox.breach()):
            return _Verdict(Ending.LIMIT, breach)
        detail = f"exited with code {report.exit_code}" if report.exit_code else ""
        return _Verdict(Ending.EXITED, detail, report.exit_code)

    def _timeout(self) -> _Verdict:
        seconds = self._launch.wall_clock_seconds
        return _Verdict(Ending.TIMEOUT, f"ran past its wall clock of {seconds:g} seconds")


class _NotStarted(Exception):
    """The link was cut before any of the agent's code ran, so trying again is safe."""
