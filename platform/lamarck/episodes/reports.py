"""Tool calls that a harness says it made. The platform did not see them, and marks them so."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, func, not_, select

from lamarck_gateway.models import transcripts
from lamarck_gateway.permits import Permit
from lamarck_ledger import events
from lamarck_ledger.sql import storable

MAX_CHARACTERS = 8000
MAX_PER_RUN = 2000  # Reports cost an agent nothing, and their events are kept for good.


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str
    result: str
    via: str

    @classmethod
    def cleaned(
        cls, name: str, arguments: object, result: object, via: str, redact: Callable[[str], str]
    ) -> "ToolCall":
        def text(value: object) -> str:
            whole = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            # Redacted before it is cut, so that half a secret cannot remain.
            return storable(redact(storable(whole, len(whole))), MAX_CHARACTERS)

        return cls(text(name), text(arguments), text(result), via)


def record(conn: Connection, permit: Permit, call: ToolCall) -> bool:
    """False past the run's limit, which the transcript then notes once."""
    entries = transcripts.transcripts.c
    earlier = select(func.count()).where(entries.run == permit.run, not_(entries.seen))
    count = conn.execute(earlier).scalar_one()
    if count < MAX_PER_RUN:
        _keep(conn, permit, call)
    elif count == MAX_PER_RUN:
        note = f"This run reported more than {MAX_PER_RUN:,} tool calls. The rest are not kept."
        _keep(conn, permit, ToolCall("(limit)", "", note, call.via))
    return count < MAX_PER_RUN


def _keep(conn: Connection, permit: Permit, call: ToolCall) -> None:
    transcripts.report(conn, permit, "tool", asdict(call))
    if not permit.sealed:
        facts = {"via": call.via, "permit": permit.id}
        events.record(
            conn,
            "tool.reported",
            actor="agent",
            agent=permit.agent,
            run=permit.run,
            facts=facts,
            text=call.name,
        )
