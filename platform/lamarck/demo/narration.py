"""Tells the audit trail as it is written."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from lamarck.owner.rounding import dollars
from lamarck_ledger import events
from lamarck_ledger.db import Database
from lamarck_ledger.events import Event

_RECENT = 20


@dataclass
class Narrator:
    db: Database
    say: Callable[[str], None]
    _cursor: int = 0
    _recent: deque[bool] = field(default_factory=lambda: deque(maxlen=_RECENT))
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    @asynccontextmanager
    async def live(self) -> AsyncIterator[None]:
        async def follow() -> None:
            while True:
                await self.catch_up()
                await asyncio.sleep(0.1)

        task = asyncio.create_task(follow())
        try:
            yield
        finally:
            task.cancel()
        await self.catch_up()

    async def catch_up(self) -> None:
        async with self._reading:
            while page := await self.db.read(events.after, self._cursor):
                self._cursor = page[-1].id
                for label, text in filter(None, map(self._told, page)):
                    self.say(f"  {label:<10} {' '.join(text.split())}")

    def _told(self, event: Event) -> tuple[str, str] | None:
        name, facts = event.agent, event.facts
        match event.kind:
            case "episode.ended":
                return "episode", self._episode(event)
            case "agent.born":
                whose = f"child of {facts['parent']}: " if facts["parent"] else ""
                return "BIRTH", f"{name}, {whose}{facts['origin']}"
            case "harness.edited":
                return "SELF-EDIT", f"{name}: {event.text or 'it gave no reason'}"
            case "harness.fallback":
                harness = facts["to"].replace("_", " ")
                return "ROLLBACK", f"{name} is back on its {harness} harness: {facts['cause']}"
            case "agent.died":
                return "DEATH", f"{name}: {facts['cause']}"
            case "teardown.finished":
                return "TEARDOWN", f"Charon checked: {facts['left'] or 'nothing'} of {name} is left"
        return None

    def _episode(self, event: Event) -> str:
        facts = event.facts
        if facts["passed"] is None:
            ending = "" if facts["status"] == "ok" else f" ({facts['status']})"
            return f"{event.run}: no answer{ending}"
        self._recent.append(facts["passed"])
        result = f"right, earned {dollars(facts['earned'])}" if facts["passed"] else "wrong"
        return f"{event.run}: {result} ({sum(self._recent)} of the last {len(self._recent)} right)"
