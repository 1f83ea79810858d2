"""The proxy's entries in the audit trail and in the owner's inbox.

Facts hold only what the platform or the owner chose. Hosts and URLs are the agent's words, so
they go in the text, cut short.
"""

from collections.abc import Mapping

from sqlalchemy import Connection

from lamarck_gateway.egress.refusal import Reason
from lamarck_gateway.egress.wire import Question
from lamarck_gateway.permits import Permit
from lamarck_gateway.secrets.hosts import authority
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger import events, flags

MAX_TEXT_CHARACTERS = 300
REFUSALS_IN_FULL = 100

_FLAGGED = {
    Reason.LEAK: "tried to send a secret or a run token out. The request was blocked.",
    Reason.PROVIDER: "tried to reach a model provider past the gateway. The request was blocked.",
    Reason.QUOTA: "used up a run's network allowance (egress.max_requests_per_run or "
    "egress.max_bytes_per_run).",
}


def describe(question: Question, redactor: Redactor) -> str:
    scheme = "" if question.kind == "tunnel" else "https://" if question.tls else "http://"
    place = authority(question.host, question.port)
    line = redactor.redact(f"{question.method} {scheme}{place}{question.path}")
    return "".join(filter(str.isprintable, line[:MAX_TEXT_CHARACTERS]))


def is_recorded(question: Question, reason: Reason, number: int) -> bool:
    """A run's refusals for one reason are sampled: the first ones, then at each doubling."""
    # These follow a look-up, which the outside may have seen. The request quota bounds them.
    looked_up = question.kind == "request" and reason in (Reason.UNREACHABLE, Reason.PRIVATE)
    return looked_up or number <= REFUSALS_IN_FULL or number.bit_count() == 1


def record(
    conn: Connection,
    kind: str,
    permit: Permit,
    facts: Mapping[str, object],
    text: str | None = None,
) -> int:
    facts = {"permit": permit.id, **facts}
    return events.record(
        conn, kind, actor="agent", agent=permit.agent, run=permit.run, facts=facts, text=text
    )


def record_refusal(
    conn: Connection, permit: Permit, reason: Reason, number: int, text: str | None
) -> None:
    record(conn, "egress.refused", permit, {"reason": reason, "number": number}, text)
    if reason in _FLAGGED:
        flags.raise_flag(
            conn,
            f"egress.{reason}",
            f"{permit.agent or 'A run'} {_FLAGGED[reason]}",
            agent=permit.agent,
            key=f"egress.{reason}:{permit.agent}",
            facts={"run": permit.run},
            text=text,
        )
