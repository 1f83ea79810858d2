"""Pays for each attempt: a hold with its prompt's entry, then a settlement with its reply's."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from random import getrandbits

from sqlalchemy import Connection

from lamarck_gateway.gatekeeper import Gatekeeper
from lamarck_gateway.models import pauses, recording, transcripts
from lamarck_gateway.models.cutting import Cutter
from lamarck_gateway.models.dialects.base import Tally
from lamarck_gateway.models.preparing import Prepared
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.refusal import Refusal, Status
from lamarck_gateway.models.settings import GatewaySettings
from lamarck_gateway.permits import Permit
from lamarck_ledger import flags
from lamarck_ledger.db import Database
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money import holds
from lamarck_ledger.money.caps import OverBudget, Scope

_LEASE_MARGIN_SECONDS = 120
# Another process's settlement, or a grant, gives no signal here.
_ASK_AGAIN_SECONDS = 0.5
# How Chat Completions, Messages and Responses say that a reply reached its cap.
_CUT_OFF = ("length", "max_tokens", "incomplete")


@dataclass(frozen=True, slots=True)
class Ticket:
    permit: Permit
    prepared: Prepared
    hold: holds.Hold
    output_tokens: int


@dataclass(frozen=True, slots=True)
class Bill:
    cost: int
    tokens: Tokens | None = None


class Cashier:
    def __init__(self, db: Database, gatekeeper: Gatekeeper) -> None:
        self._db = db
        self._gatekeeper = gatekeeper
        self._notebooks = recording.Notebooks()
        self._settled = asyncio.Event()

    async def reserve(
        self, permit: Permit, prepared: Prepared, limits: GatewaySettings, cutter: Cutter
    ) -> Ticket:
        key = f"call:{time.time_ns():x}{getrandbits(48):012x}"
        notebook = self._notebooks.of(permit.run)
        alias = prepared.model.alias
        draft = notebook.draft(key, alias, prepared.parts, limits.max_transcript_bytes)
        deadline = time.monotonic() + limits.hold_wait_seconds
        while True:
            patient, settled = time.monotonic() < deadline, self._settled
            try:
                hold, entry = await self._db.write(
                    self._hold, key, permit, prepared, limits, patient, draft.data
                )
                break
            except OverBudget as error:
                if not (patient and error.would_fit_later):
                    raise _over_budget(error) from None
            with suppress(TimeoutError):
                await cutter.wait(settled.wait(), _ASK_AGAIN_SECONDS)
        notebook.stored(draft, entry)
        output_tokens = prepared.quote.output_within(hold.amount, prepared.fit.output_tokens)
        return Ticket(permit, prepared, hold, output_tokens)

    async def settle(
        self, ticket: Ticket, bill: Bill, tally: Tally, failure: Refusal | None, status: Status
    ) -> None:
        hold = ticket.hold
        entry = recording.reply_entry(
            tally, failure, call=hold.key, model=hold.model, tokens=bill.tokens, cost=bill.cost
        )
        # Names and reasons in a stream are gathered before its events are cleaned.
        entry = ticket.prepared.asked.redactor.redact(entry)
        notebook, request = self._notebooks.of(ticket.permit.run), ticket.prepared.asked.body
        mended = notebook.mended_by(request) if status is Status.SERVED else []
        lowered = ticket.output_tokens < ticket.prepared.fit.output_tokens
        if status is Status.SERVED and lowered and tally.finish in _CUT_OFF:
            status = Status.SHORTENED
        noted = await self._db.write(_settle, ticket, bill, entry, failure, status, mended)
        if status is Status.PROVIDER_FAILED:
            notebook.failed(request, noted)
        self._settled.set()
        self._settled = asyncio.Event()

    async def note_refusal(self, permit: Permit, refusal: Refusal, status: Status) -> None:
        """Raises Denied once the run is over: its token can add nothing more."""

        def note(conn: Connection) -> None:
            self._gatekeeper.confirm(conn, permit)
            _note(conn, permit, recording.reply_entry(Tally(), refusal), refusal, status)

        await self._db.write(note)

    def _hold(
        self,
        conn: Connection,
        key: str,
        permit: Permit,
        prepared: Prepared,
        limits: GatewaySettings,
        patient: bool,
        prompt_entry: str,
    ) -> tuple[holds.Hold, int]:
        model, wanted = prepared.model, prepared.fit.output_tokens
        self._gatekeeper.confirm(conn, permit)
        pauses.require_running(conn, model)
        hold = holds.hold(
            conn,
            key=key,
            spender=holds.Spender(
                permit.payer, permit.agent, permit.lineage, permit.run, permit.limits
            ),
            model=model.alias,
            notional=model.settings.local,
            amount=prepared.quote.cost(wanted),
            minimum=prepared.quote.cost(min(wanted, limits.min_output_tokens)),
            lease_seconds=limits.timeout_seconds + _LEASE_MARGIN_SECONDS,
            patient=patient,
            ordinary=model.ordinary_cost,
        )
        return hold, transcripts.record(conn, permit, transcripts.PROMPT, prompt_entry)


def _over_budget(error: OverBudget) -> Refusal:
    # A harness chooses its prompts and its sub-agents' caps, so neither can excuse it.
    own_doing = error.oversized or error.scope is Scope.SUBAGENT
    status = Status.REFUSED if own_doing else Status.OVER_BUDGET
    return Refusal(402, "over_budget", str(error), status=status, retry=error.would_fit_later)


def _settle(
    conn: Connection,
    ticket: Ticket,
    bill: Bill,
    entry: str,
    failure: Refusal | None,
    status: Status,
    mended: list[int],
) -> int:
    usage = bill.tokens and holds.Usage(*bill.tokens[:4])
    if holds.settle(conn, ticket.hold, bill.cost, usage).over_hold:
        why = (
            f"it billed ${to_text(bill.cost)} for a call held at ${to_text(ticket.hold.amount)}. "
            "Check its `cap_field`, `template_tokens` and `image_tokens`."
        )
        pauses.pause_model(conn, ticket.prepared.model, why)
    if mended:
        transcripts.mark_retried(conn, ticket.permit.run, mended)
    return _note(conn, ticket.permit, entry, failure, status)


def _note(
    conn: Connection, permit: Permit, entry: str, failure: Refusal | None, status: Status
) -> int:
    if failure and failure.flag and not permit.sealed:
        # The owner's own faults are nobody's in particular, and one flag counts each.
        agent = None if failure.status is Status.PROVIDER_FAILED else permit.agent
        key = f"{failure.flag}:{agent or failure.code}"
        flags.raise_flag(conn, failure.flag, failure.message, agent=agent, key=key)
    return transcripts.record(conn, permit, transcripts.REPLY, entry, status)
