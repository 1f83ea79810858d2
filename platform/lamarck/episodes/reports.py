"""Tool calls that a harness says it made. The platform did not see them, and marks them so."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass

from sqlalchemy import Connection

from lamarck_gateway.models import transcripts
from lamarck_gateway.permits import Permit
from lamarck_ledger import events
from lamarck_ledger.sql import storable

MAX_CHARACTERS = 8000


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


def record(conn: Connection, permit: Permit, call: ToolCall) -> None:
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
