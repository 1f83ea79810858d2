"""Each step of a teardown as it is stored. Any of them can be repeated after a crash."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update

from lamarck_charon import registry
from lamarck_charon.destroyer import Found
from lamarck_charon.registry import Resource, State
from lamarck_charon.rules import Patience
from lamarck_charon.tables import resources, teardowns
from lamarck_ledger import events, flags
from lamarck_ledger.db import now
from lamarck_ledger.errors import Conflict
from lamarck_ledger.sql import storable

MAX_ERROR_CHARACTERS = 500


def condemn(conn: Connection, agent: str) -> None:
    """The durable order to destroy all that the agent has. Give it in the write that kills."""
    if registry.is_condemned(conn, agent):
        return
    conn.execute(insert(teardowns), {"agent": agent, "ordered_at": now(conn)})
    # What was given up on in its lifetime is tried again, while its credentials still work.
    standing = resources.c.state.in_([State.LIVE, State.FAILED])
    count = _schedule(conn, resources.c.agent == agent, standing)
    facts = {"resources": count}
    events.record(conn, "teardown.ordered", actor="platform", agent=agent, facts=facts)


def condemn_everything(conn: Connection) -> None:
    """For the end of a colony: every agent that has anything, and the platform's own things."""
    live = resources.c.state == State.LIVE
    for agent in conn.scalars(select(resources.c.agent).where(live).distinct()).all():
        if agent is not None:
            condemn(conn, agent)
    _schedule(conn, live)


def condemn_abandoned(conn: Connection, ids: Iterable[int]) -> list[Resource]:
    """Condemns those of the resources that are still live, and returns them."""
    return [
        registry.get(conn, each)
        for each in ids
        if _schedule(conn, resources.c.id == each, resources.c.state == State.LIVE)
    ]


def adopt_orphans(conn: Connection, kind: str, things: Iterable[Found]) -> list[Resource]:
    """Condemns each thing that exists although the registry does not know it, or has it as gone."""
    orphans = []
    for ref, agent in things:
        known = registry.find(conn, kind, ref)
        if known and known.state is not State.GONE:
            continue
        resource_id = known.id if known else registry.add(conn, kind, ref, agent)
        _schedule(conn, resources.c.id == resource_id)
        orphans.append(registry.get(conn, resource_id))
        _record(conn, "resource.orphaned", orphans[-1])
    return orphans


def agents_waiting(conn: Connection) -> list[str | None]:
    """The owners of condemned resources. None stands for the platform."""
    waiting = select(resources.c.agent).where(resources.c.state == State.CONDEMNED)
    return list(conn.scalars(waiting.distinct()))


def condemned(conn: Connection, agent: str | None) -> list[Resource]:
    listed = registry.listing(conn, agent=agent, states=[State.CONDEMNED])
    return [each for each in listed if each.agent == agent]


def note_found(conn: Connection, resource: Resource) -> None:
    _change(conn, resource, was_found=True)


def note_gone(conn: Connection, resource: Resource) -> None:
    if not _change(conn, resource, state=State.GONE, error=None, **_ending(conn, resource)):
        return
    flags.resolve_key(conn, registry.flag_key(resource.id))
    _record(conn, "resource.destroyed", resource)
    if resource.agent is None or not registry.is_condemned(conn, resource.agent):
        # Only a dead agent's rows are worth keeping; what crashes leave behind would pile up.
        registry.mark_gone(conn, resource.id)
    _note_if_finished(conn, resource.agent)


def note_failure(conn: Connection, resource: Resource, error: str, patience: Patience) -> None:
    attempts = resource.attempts + 1
    error = storable(error, MAX_ERROR_CHARACTERS)
    if (delay := patience.delay_seconds(attempts)) is not None:
        _change(conn, resource, attempts=attempts, error=error, next_attempt_at=now(conn) + delay)
        return
    given_up = {"state": State.FAILED, "next_attempt_at": None}
    if not _change(conn, resource, attempts=attempts, error=error, **given_up):
        return
    flags.raise_flag(
        conn,
        "teardown_failed",
        f"Resource {resource.id} ({resource.kind}) of {resource.agent or 'the colony'} may still "
        f"exist. Try again with `lamarck resources retry {resource.id}`, or remove it yourself "
        f"and run `lamarck resources resolve {resource.id}`.",
        agent=resource.agent,
        key=registry.flag_key(resource.id),
        facts={"resource": resource.id, "kind": resource.kind, "attempts": attempts},
        text=f"{resource.name}: {error}",
    )
    _note_if_finished(conn, resource.agent)


def reopen(conn: Connection, resource_id: int, last_kinds: Collection[str]) -> None:
    """Gives a resource a fresh set of attempts. Its flag stays open until it is gone."""
    resource = require_unfinished(conn, resource_id)
    _schedule(conn, resources.c.id == resource_id)
    if resource.agent is not None:
        # Credentials that the owner lent for this retry must not outlast it.
        revoked = resources.c.kind.in_(list(last_kinds)), resources.c.state == State.GONE
        _schedule(conn, resources.c.agent == resource.agent, *revoked)
    _record(conn, "resource.retried", resource, "owner")


def resolve(conn: Connection, resource_id: int) -> None:
    """The owner's word that a resource is dealt with. Charon does not check."""
    if registry.get(conn, resource_id).state is State.RESOLVED:
        return
    resource = require_unfinished(conn, resource_id)
    ended = {"state": State.RESOLVED, **_ending(conn, resource)}
    conn.execute(update(resources).where(resources.c.id == resource_id).values(ended))
    flags.resolve_key(conn, registry.flag_key(resource_id), actor="owner")
    _record(conn, "resource.resolved", resource, "owner")
    _note_if_finished(conn, resource.agent)


def require_unfinished(conn: Connection, resource_id: int) -> Resource:
    resource = registry.get(conn, resource_id)
    if resource.state not in (State.CONDEMNED, State.FAILED):
        raise Conflict(f"Resource {resource_id} is {resource.state}, not waiting to be destroyed.")
    return resource


def _schedule(conn: Connection, *which: ColumnElement[bool]) -> int:
    due = {"state": State.CONDEMNED, "attempts": 0, "next_attempt_at": None, "ended_at": None}
    return conn.execute(update(resources).where(*which).values(due)).rowcount


def _change(conn: Connection, resource: Resource, **values: object) -> bool:
    """False when its maker or the owner has dealt with it in the meantime."""
    still = resources.c.id == resource.id, resources.c.state == State.CONDEMNED
    return conn.execute(update(resources).where(*still).values(values)).rowcount > 0


def _ending(conn: Connection, resource: Resource) -> dict[str, Any]:
    # A recipe is the agent's private text, and nothing needs it any more.
    erased = {"details": "{}"} if resource.kind == registry.DECLARED else {}
    return {"ended_at": now(conn), "next_attempt_at": None, **erased}


def _note_if_finished(conn: Connection, agent: str | None) -> None:
    if agent is not None and registry.is_condemned(conn, agent) and not condemned(conn, agent):
        left = [each.id for each in registry.listing(conn, agent=agent)]
        events.record(
            conn, "teardown.finished", actor="platform", agent=agent, facts={"left": left}
        )


def _record(
    conn: Connection, kind: str, resource: Resource, actor: events.Actor = "platform"
) -> None:
    facts = {"resource": resource.id, "kind": resource.kind}
    events.record(conn, kind, actor=actor, agent=resource.agent, facts=facts)
