"""A model call is paid in two steps: a hold for the worst case, then one settlement."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, delete, exists, insert, select

from lamarck_ledger import flags
from lamarck_ledger.db import even_if_refused, now
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import Conflict, NotFound
from lamarck_ledger.money import caps, journal, metering, meters
from lamarck_ledger.money.accounts import NOTIONAL, PROVIDER, TREASURY, WALLET
from lamarck_ledger.money.caps import Cap, OverBudget, Scope
from lamarck_ledger.money.journal import Entry, InvalidEntry, KeyReused, Kind
from lamarck_ledger.money.tables import accounts, entries, holds
from lamarck_ledger.money.transfers import describe, how_to_fund
from lamarck_ledger.sql import Prepared, total

ABANDONED = "abandoned"
MAX_PERMITS = 64
MAX_TOKENS = 10**12


@dataclass(frozen=True, slots=True)
class Spender:
    payer: str
    agent: str | None
    lineage: str | None
    run: str | None
    limits: tuple[tuple[str | int, int | None], ...] = ()
    """Each permit's id and cap: the episode's first, then its sub-agents' downwards."""

    @property
    def permits(self) -> str:
        return " ".join([str(permit) for permit, _ in self.limits])


@dataclass(frozen=True, slots=True)
class Hold:
    key: str
    spender: Spender
    model: str
    notional: bool
    amount: int
    at: float

    def meter_keys(self) -> tuple[str, ...]:
        who = self.spender
        return meters.gating(self.at, who.payer, who.agent, who.lineage, who.permits)


class Usage(NamedTuple):
    """`input_tokens` is all of the input: cache reads and writes are parts of it."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Settlement:
    amount: int
    """What the call was charged in the end."""
    over_hold: bool
    abandoned: bool = False
    """The lease ran out first, so the hold had already been charged in full."""


_LOOK = Prepared(
    select(
        select(accounts.c.balance).where(accounts.c.name == bindparam("payer")).scalar_subquery(),
        exists().where(holds.c.key == bindparam("key"))
        | exists().where(entries.c.key == bindparam("key")),
    )
)
_FIND = Prepared(select(holds).where(holds.c.key == bindparam("key")))
_OPEN = Prepared(insert(holds))
_IDENTITY = ("key", "at", "amount", "terms")
_CLOSE = Prepared(delete(holds).where(*[holds.c[name] == bindparam(name) for name in _IDENTITY]))
_RUN_TOTAL = Prepared(select(total(entries.c.amount)).where(entries.c.run == bindparam("run")))


def hold(
    conn: Connection,
    *,
    key: str,
    spender: Spender,
    model: str,
    notional: bool,
    amount: int,
    minimum: int | None = None,
    lease_seconds: float,
    patient: bool = False,
    ordinary: int | None = None,
) -> Hold:
    """Grants the most, from `minimum` up to `amount`, that fits the wallet and every cap.

    A `patient` call is refused, to ask again, rather than given less because of other holds.
    A cap that refuses has not run out if it still covers an `ordinary` call, and as much again
    as the run has spent.
    Keys that rise with time keep the journal's index cheap to extend.
    """
    minimum = amount if minimum is None else minimum
    _check(key, spender, model, amount, minimum, lease_seconds)
    # A hold that could never be settled would let a call go unpaid.
    journal.chain.require_usable(conn)
    request = {"terms": _terms(spender, model, notional), "asked": amount, "minimum": minimum}
    [(balance, key_is_used)] = _LOOK.all(conn, {"key": key, "payer": spender.payer})
    if key_is_used:
        return _repeated_hold(conn, key, request)

    at = now(conn)
    keys = meters.gating(at, spender.payer, spender.agent, spender.lineage, spender.permits)
    readings = metering.read(conn, keys)
    purse = Cap(Scope.WALLET, spender.payer, balance or 0, 0, readings[0].held)
    limits = [*caps.binding(conn, keys, readings, spender.limits, near=amount), purse]
    granted = min(amount, *[limit.left for limit in limits])
    if patient:
        minimum = max(minimum, min(amount, *[limit.amount - limit.spent for limit in limits]))
    if granted < minimum:
        ample = minimum
        if ordinary is not None and ordinary < minimum:
            ample = min(minimum, max(ordinary, spent_in_run(conn, spender.run or "")))
        raise _refusal(conn, limits, minimum, ample, spender.agent)

    lease = {"key": key, "at": at, "expires_at": at + lease_seconds}
    _OPEN.run(conn, {**lease, **request, "amount": granted})
    metering.reserve(conn, keys, granted)
    return Hold(key, spender, model, bool(notional), granted, at)


def settle(conn: Connection, hold: Hold, amount: int, usage: Usage | None = None) -> Settlement:
    """Charges the real amount, even above the hold, and frees the rest. 0 releases the hold."""
    journal.check_amount(amount)
    usage = usage or Usage()
    if not all(type(count) is int and 0 <= count <= MAX_TOKENS for count in usage):
        raise InvalidEntry(f"{usage!r:.200} is not a possible count of tokens.")
    entry = _entry(hold, amount, usage)
    if not _close(conn, hold, entry):
        return _repeated_settlement(conn, hold, entry)
    return Settlement(amount, amount > hold.amount)


def expire_holds(conn: Connection, *, everything: bool = False) -> list[Hold]:
    """Charges in full, and flags, each hold past its lease: the provider may have billed it.

    `everything` is for a restart, when no call can still be in flight.
    """
    abandoned = open_holds(conn, expired_by=None if everything else now(conn))
    for lost in abandoned:
        _close(conn, lost, _entry(lost, lost.amount, Usage())._replace(memo=ABANDONED))
        flags.raise_flag(
            conn,
            "hold_abandoned",
            f"A call to {lost.model} never finished, so its hold of ${to_text(lost.amount)} "
            "was charged in full. The provider may have billed less.",
            agent=lost.spender.agent,
            key=f"hold_abandoned:{lost.spender.payer}",
            facts={"hold": lost.key, "run": lost.spender.run, "amount": to_text(lost.amount)},
        )
    return abandoned


def open_holds(conn: Connection, *, expired_by: float | None = None) -> list[Hold]:
    query = select(holds).order_by(holds.c.at, holds.c.key)
    if expired_by is not None:
        query = query.where(holds.c.expires_at <= expired_by)
    return [_read_hold(*row) for row in conn.execute(query).all()]


def spent_in_run(conn: Connection, run: str) -> int:
    """Real and notional together, sub-agents included."""
    spent: int = _RUN_TOTAL.all(conn, {"run": run})[0][0]
    return spent


def spent_under(conn: Connection, permit_id: str) -> int:
    """What counts against a capped permit's cap, its sub-agents included."""
    return metering.read(conn, [meters.PERMIT + permit_id])[0].spent


def _check(
    key: str, spender: Spender, model: str, amount: int, minimum: int, lease_seconds: float
) -> None:
    journal.check_amount(amount)
    journal.check_amount(minimum)
    journal.check_names(key, model, spender.agent, spender.lineage, spender.run)
    if minimum > amount:
        raise InvalidEntry("A hold's minimum cannot be above its amount.")
    if not 0 <= lease_seconds < math.inf:
        raise InvalidEntry(f"A hold cannot be leased for {lease_seconds} seconds.")
    if spender.payer != TREASURY and not spender.payer.startswith(WALLET):
        raise InvalidEntry(f"Only a wallet or the treasury pays for calls, not {spender.payer}.")
    if not len(set(spender.permits.split())) == len(spender.limits) <= MAX_PERMITS:
        raise InvalidEntry(f"A call has at most {MAX_PERMITS} permits, with distinct ids.")


def _refusal(
    conn: Connection, limits: list[Cap], needed: int, ample: int, agent: str | None
) -> OverBudget:
    too_small = [limit for limit in limits if limit.amount - limit.spent < needed]
    exhausted = [limit for limit in too_small if limit.amount - limit.spent < ample]
    for cap in exhausted:
        if cap.scope is not Scope.WALLET:
            even_if_refused(conn, partial(caps.alert, cap=cap, percent=100, agent=agent))
    limit = next(iter(exhausted or too_small), min(limits, key=lambda limit: limit.left))
    oversized = not exhausted if too_small else limit.left >= ample
    if limit.scope is Scope.WALLET:
        title, command = describe(limit.name), how_to_fund(limit.name)
    else:
        title, command = limit.title, limit.command
    in_flight = f" after ${to_text(limit.held)} held for calls in flight" if limit.held else ""
    advice = "Send less, or raise" if oversized else "Raise"
    message = (
        f"{title} has ${to_text(max(0, limit.left))} left{in_flight}, and this call needs "
        f"${to_text(needed)}. {advice} it with `{command}`."
    )
    return OverBudget(
        message, limit.scope, command, would_fit_later=not too_small, oversized=oversized
    )


def _entry(hold: Hold, amount: int, usage: Usage) -> Entry:
    who = hold.spender
    target = NOTIONAL if hold.notional else PROVIDER
    memo = "above its hold" if amount > hold.amount else ""
    return Entry(
        *(0, hold.at, hold.key, Kind.MODEL, who.payer, target, amount, who.agent, who.lineage),
        *(memo, who.run, hold.model, who.permits, hold.amount, *usage),
    )


def _close(conn: Connection, hold: Hold, entry: Entry) -> bool:
    """False when the hold is no longer open."""
    terms = _terms(hold.spender, hold.model, hold.notional)
    if not _CLOSE.run(
        conn, {"key": hold.key, "at": hold.at, "amount": hold.amount, "terms": terms}
    ):
        return False
    _charge(conn, hold, entry)
    return True


def _charge(conn: Connection, hold: Hold, entry: Entry) -> None:
    keys = hold.meter_keys()
    journal.post(conn, entry)
    readings = metering.charge(conn, keys, entry)
    for cap in caps.binding(conn, keys, readings, hold.spender.limits, near=0):
        caps.alert_if_due(conn, cap, entry.agent)


def _repeated_hold(conn: Connection, key: str, request: dict[str, object]) -> Hold:
    row = _FIND.first(conn, {"key": key})
    if row is None:
        # Handing the old hold back would let a second call go unpaid.
        raise Conflict(f"The ledger key {key!r:.100} is settled. Each attempt needs a new one.")
    if row[-3:] != tuple(request.values()):
        raise KeyReused(key)
    return _read_hold(*row)


def _repeated_settlement(conn: Connection, hold: Hold, entry: Entry) -> Settlement:
    earlier = journal.find(conn, hold.key)
    if earlier is None:
        raise NotFound(f"There is no such hold as {hold.key!r:.100}.")
    if earlier.memo != ABANDONED:
        if earlier[1:] != entry[1:]:
            raise KeyReused(hold.key)
        return Settlement(entry.amount, entry.amount > hold.amount)
    # The charge in full stands. Only a bill above it is news.
    excess = entry._replace(key=f"{hold.key}:excess", amount=entry.amount - hold.amount, held=0)
    if recorded := journal.find(conn, excess.key):
        if recorded[1:] != excess[1:]:
            raise KeyReused(hold.key)
    elif excess.amount > 0:
        _charge(conn, hold, excess)
    return Settlement(max(entry.amount, hold.amount), excess.amount > 0, abandoned=True)


def _read_hold(key: str, at: float, _expires_at: float, amount: int, terms: str, *_: int) -> Hold:
    payer, agent, lineage, run, limits, model, notional = orjson.loads(terms)
    spender = Spender(payer, agent, lineage, run, tuple((permit, cap) for permit, cap in limits))
    return Hold(key, spender, model, notional, amount, at)


def _terms(who: Spender, model: str, notional: bool) -> str:
    terms = who.payer, who.agent, who.lineage, who.run, who.limits, model, bool(notional)
    return orjson.dumps(terms).decode()
