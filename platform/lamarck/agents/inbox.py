"""Messages that wait for an agent's next wake."""

from dataclasses import dataclass

from sqlalchemy import Column, Connection, Integer, String, Table, Text, select

from lamarck_ledger.db import metadata

MAX_CHARACTERS = 16_000
MAX_PER_WAKE = 50

messages = Table(
    "agent_messages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", String, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("text", Text, nullable=False),
)


@dataclass(frozen=True)
class Message:
    id: int
    kind: str
    text: str


def post(conn: Connection, agent: str, kind: str, text: str) -> None:
    conn.execute(messages.insert().values(agent=agent, kind=kind, text=text[:MAX_CHARACTERS]))


def waiting(conn: Connection, agent: str) -> list[Message]:
    query = select(messages.c.id, messages.c.kind, messages.c.text).where(messages.c.agent == agent)
    rows = conn.execute(query.order_by(messages.c.id).limit(MAX_PER_WAKE))
    return [Message(*row) for row in rows]


def remove(conn: Connection, delivered: list[Message]) -> None:
    if delivered:
        conn.execute(messages.delete().where(messages.c.id.in_([m.id for m in delivered])))


def erase(conn: Connection, agent: str) -> None:
    conn.execute(messages.delete().where(messages.c.agent == agent))
