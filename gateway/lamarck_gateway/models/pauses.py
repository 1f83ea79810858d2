"""A model that bills above a hold breaks the budget's promise, so it waits for the owner."""

from dataclasses import dataclass

import sqlalchemy as sa

from lamarck_gateway.models.catalog import Model
from lamarck_gateway.models.refusal import unavailable
from lamarck_ledger import events, flags
from lamarck_ledger.db import metadata, now
from lamarck_ledger.errors import NotFound
from lamarck_ledger.sql import Prepared

paused = sa.Table(
    "paused_models",
    metadata,
    sa.Column("identity", sa.String, primary_key=True),
    sa.Column("alias", sa.String, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
)

_REASON = Prepared(sa.select(paused.c.reason).where(paused.c.identity == sa.bindparam("identity")))


@dataclass(frozen=True, slots=True)
class Pause:
    alias: str
    at: float
    reason: str


def require_running(conn: sa.Connection, model: Model) -> None:
    if row := _REASON.first(conn, {"identity": model.identity}):
        raise unavailable("model_paused", row[0])


def pause_model(conn: sa.Connection, model: Model, why: str) -> None:
    alias = model.alias
    reason = f"The model {alias} is paused: {why} `lamarck models resume {alias}` releases it."
    if not _REASON.first(conn, {"identity": model.identity}):
        row = {"identity": model.identity, "alias": alias, "at": now(conn), "reason": reason}
        conn.execute(paused.insert(), row)
        events.record(conn, "model.paused", actor="platform", facts={"model": alias})
        flags.raise_flag(conn, "model_paused", reason, key=f"model_paused:{alias}")


def paused_models(conn: sa.Connection) -> list[Pause]:
    query = sa.select(*paused.c["alias", "at", "reason"]).order_by(paused.c.at)
    return [Pause(*row) for row in conn.execute(query)]


def resume_model(conn: sa.Connection, alias: str) -> None:
    if not conn.execute(paused.delete().where(paused.c.alias == alias)).rowcount:
        names = ", ".join(pause.alias for pause in paused_models(conn)) or "none"
        raise NotFound(f"The model {alias!r:.80} is not paused. Paused models: {names}.")
    events.record(conn, "model.resumed", actor="owner", facts={"model": alias})
    flags.resolve_key(conn, f"model_paused:{alias}", actor="owner")
