"""A run that no terminal waits for: it goes on when the browser is closed."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

import structlog

from lamarck.owner.progress import Progress
from lamarck.owner.run_report import RunReport
from lamarck.owner.running import RunActions, RunPlan
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.errors import Conflict, LamarckError

KEPT_LINES = 40

log = structlog.get_logger()


@dataclass
class Run:
    plan: RunPlan
    started_at: float
    lines: deque[Progress] = field(default_factory=lambda: deque(maxlen=KEPT_LINES))
    report: RunReport | None = None
    cut_short: str | None = None
    """Why it has no report."""

    @property
    def under_way(self) -> bool:
        return self.report is None and self.cut_short is None


class BackgroundRun:
    def __init__(self, db: Database, running: RunActions) -> None:
        self._db = db
        self._running = running
        self._task: asyncio.Task[None] | None = None
        self.latest: Run | None = None

    def start(self, plan: RunPlan) -> None:
        if self._task and not self._task.done():
            raise Conflict("A run is under way. Wait for it, or end it.")
        self.latest = Run(plan, self._db.clock())
        self._task = asyncio.create_task(self._carry_out(self.latest))

    async def end(self) -> None:
        if self._task and self.latest and self.latest.under_way:
            self.latest.cut_short = "The run was ended early. Episodes under way still finish."
            self._task.cancel()
        if self._task:
            await asyncio.wait([self._task])

    async def _carry_out(self, run: Run) -> None:
        try:
            run.report = await self._running.run(run.plan, run.lines.append)
        except LamarckError as error:
            run.cut_short = str(error)
        except Exception:
            log.exception("a run failed")
            run.cut_short = "The platform failed. The details are in `.lamarck/lamarck.log`."
        # This also tells open pages to look again.
        facts = {"why": run.report.stop.message if run.report else run.cut_short}
        await self._db.write(events.record, "run.ended", actor="platform", facts=facts)
