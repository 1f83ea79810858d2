"""Permits: what a run's token allows. The gateway, the proxy and the Agent API ask nothing else."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

import sqlalchemy as sa

from lamarck_ledger.db import metadata, now
from lamarck_ledger.errors import Conflict
from lamarck_ledger.sql import Prepared

MAX_DEPTH = 8
MAX_PERMITS_PER_RUN = 1000
MAX_LABEL_CHARACTERS = 100


class Endpoint(StrEnum):
    MODELS = "models"
    AGENT_API = "agent_api"
    EGRESS = "egress"


@dataclass(frozen=True, slots=True)
class Permit:
    id: str
    run: str
    parent: str | None
    agent: str | None
    lineage: str | None
    payer: str
    cap: int | None
    endpoints: frozenset[Endpoint]
    sealed: bool
    label: str
    expires_at: float
    constitution: bool
    depth: int
    limits: tuple[tuple[str, int | None], ...]
    """The id and cap of each capped permit from the run's first down to this one."""
    model: str | None = None
    """The alias that serves every call, whichever one the harness asks for."""


@dataclass(frozen=True, slots=True)
class Issued:
    token: str = field(repr=False)
    permit: Permit


permits = sa.Table(
    "permits",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("token_hash", sa.String, nullable=False, unique=True),
    sa.Column("run", sa.String, nullable=False, index=True),
    sa.Column("parent", sa.String),
    sa.Column("agent", sa.String, index=True),
    sa.Column("lineage", sa.String),
    sa.Column("payer", sa.String, nullable=False),
    sa.Column("cap", sa.BigInteger),
    sa.Column("endpoints", sa.JSON, nullable=False),
    sa.Column("sealed", sa.Boolean, nullable=False),
    sa.Column("label", sa.String, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("constitution", sa.Boolean, nullable=False),
    sa.Column("depth", sa.Integer, nullable=False),
    sa.Column("limits", sa.JSON, nullable=False),
    sa.Column("model", sa.String),
    sa.Column("revoked", sa.Boolean, nullable=False),
)

_FIELDS = Permit.__slots__
_LIVE = sa.and_(sa.not_(permits.c.revoked), permits.c.expires_at > sa.bindparam("now"))
_FIND = sa.select(*permits.c[_FIELDS]).where(permits.c.token_hash == sa.bindparam("hash"), _LIVE)
_IS_LIVE = Prepared(sa.select(permits.c.id).where(permits.c.id == sa.bindparam("id"), _LIVE))


def issue(
    conn: sa.Connection,
    *,
    run: str,
    payer: str,
    agent: str | None,
    lineage: str | None,
    cap: int | None,
    endpoints: Iterable[Endpoint],
    expires_at: float,
    sealed: bool = False,
    label: str = "episode",
    constitution: bool = True,
    model: str | None = None,
) -> Issued:
    """Make a run's first permit. `constitution=False` is only for the platform's own calls."""
    permit_id = _new_id()
    permit = Permit(
        id=permit_id,
        run=run,
        parent=None,
        agent=agent,
        lineage=lineage,
        payer=payer,
        cap=cap,
        endpoints=frozenset(endpoints),
        sealed=sealed,
        label=label,
        expires_at=expires_at,
        constitution=constitution,
        depth=0,
        limits=_limit(permit_id, cap),
        model=model,
    )
    return _store(conn, permit)


def issue_child(conn: sa.Connection, parent: Permit, *, cap: int | None, label: str) -> Issued:
    """Make a sub-agent's permit. Its spending also counts against every cap above it."""
    if not is_live(conn, parent.id):
        raise Conflict("This run has ended, so it cannot start a sub-agent.")
    if parent.depth >= MAX_DEPTH:
        raise Conflict(f"Sub-agents nest at most {MAX_DEPTH} deep.")
    in_run = sa.select(sa.func.count()).where(permits.c.run == parent.run)
    if conn.execute(in_run).scalar_one() >= MAX_PERMITS_PER_RUN:
        raise Conflict(f"A run has at most {MAX_PERMITS_PER_RUN:,} agents and sub-agents.")
    permit_id = _new_id()
    child = replace(
        parent,
        id=permit_id,
        parent=parent.id,
        cap=cap,
        label="".join(filter(str.isprintable, label[:MAX_LABEL_CHARACTERS])),
        depth=parent.depth + 1,
        # The ledger takes the first for the episode's, so an uncapped run keeps that place.
        limits=(parent.limits or ((parent.id, None),)) + _limit(permit_id, cap),
    )
    return _store(conn, child)


def find(conn: sa.Connection, token: str) -> Permit | None:
    """The permit that a token names, unless it has been revoked or has expired."""
    row = conn.execute(_FIND, {"hash": hash_token(token), "now": now(conn)}).first()
    if row is None:
        return None
    fields = row._asdict()
    fields["endpoints"] = frozenset(map(Endpoint, row.endpoints))
    fields["limits"] = tuple(map(tuple, row.limits))
    return Permit(**fields)


def is_live(conn: sa.Connection, permit_id: str) -> bool:
    return _IS_LIVE.first(conn, {"id": permit_id, "now": now(conn)}) is not None


def live_among(conn: sa.Connection, permit_ids: Collection[str]) -> set[str]:
    return {permit_id for permit_id in permit_ids if is_live(conn, permit_id)}


def revoke_run(conn: sa.Connection, run: str) -> int:
    return _revoke(conn, permits.c.run == run)


def revoke_agent(conn: sa.Connection, agent: str) -> int:
    return _revoke(conn, permits.c.agent == agent)


def revoke_all(conn: sa.Connection) -> int:
    return _revoke(conn, sa.true())


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _revoke(conn: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    update = permits.update().where(which, sa.not_(permits.c.revoked)).values(revoked=True)
    return conn.execute(update).rowcount


def _new_id() -> str:
    return secrets.token_hex(8)


def _limit(permit_id: str, cap: int | None) -> tuple[tuple[str, int], ...]:
    return () if cap is None else ((permit_id, cap),)


def _store(conn: sa.Connection, permit: Permit) -> Issued:
    token = f"lmk_{secrets.token_hex(20)}"
    row = {name: getattr(permit, name) for name in _FIELDS}
    row.update(endpoints=sorted(permit.endpoints), token_hash=hash_token(token), revoked=False)
    conn.execute(permits.insert(), row)
    return Issued(token, permit)
