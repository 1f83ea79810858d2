"""One call: attempts on its model and then on the fall-backs, each held and settled by itself."""

import asyncio
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import aiohttp

from lamarck_gateway.models import scrubbing
from lamarck_gateway.models.answering import Client
from lamarck_gateway.models.attempts import Attempt
from lamarck_gateway.models.billing import Cashier
from lamarck_gateway.models.catalog import Catalog
from lamarck_gateway.models.cutting import Cutter
from lamarck_gateway.models.dialects.base import Dialect
from lamarck_gateway.models.dialects.messages import check_betas
from lamarck_gateway.models.preparing import CHAT, EMBEDDINGS, MESSAGES, Asked, Prepared, prepare
from lamarck_gateway.models.prompts import Counts
from lamarck_gateway.models.providers import Unbilled
from lamarck_gateway.models.refusal import Json, Refusal, Status
from lamarck_gateway.permits import Permit
from lamarck_gateway.secrets.redaction import Redactor

LARGE_BYTES = 256 * 1024
_WORKERS = ThreadPoolExecutor(2, "large-requests")


@dataclass(slots=True)
class Call:
    client: Client
    permit: Permit
    catalog: Catalog
    cutter: Cutter
    cashier: Cashier
    counts: Counts
    session: aiohttp.ClientSession
    recorded: Refusal | None = None
    """The failure that the transcript already has, from the attempt that it ended."""

    async def serve(self, asked: Asked) -> bytes:
        """What is left to send to the client. Raises Refusal."""
        aliases, tries = self.route(asked), 0
        while True:
            if self.client.gone:
                raise Refusal(499, "hung_up", "The client hung up first.", status=Status.CUT)
            try:
                prepared = await self.prepare(asked, aliases[0])
                limits = self.catalog.limits
                ticket = await self.cashier.reserve(self.permit, prepared, limits, self.cutter)
            except Refusal as refusal:
                if refusal.status is not Status.PROVIDER_FAILED or len(aliases) == 1:
                    raise
                await self.cashier.note_refusal(self.permit, refusal, Status.RETRIED)
                aliases, tries = aliases[1:], 0
                continue

            attempt = Attempt(ticket, self.session, self.client.send)
            bill = await attempt.run(self.cutter, limits.timeout_seconds)
            failure = attempt.failure
            if failure is None:
                if bill.tokens:
                    self.counts.remember(prepared.size, bill.tokens.input)
                    if prepared.fit.doubtful:
                        prepared.model.shown_context.note(bill.tokens.input)
                await self.cashier.settle(ticket, bill, attempt.tally, None, Status.SERVED)
                return bytes(attempt.rest)

            pause = self._pause_before_retry(failure, tries)
            mendable = failure.status is Status.PROVIDER_FAILED and not self.client.begun
            goes_on = mendable and (pause is not None or len(aliases) > 1)
            status = Status.RETRIED if goes_on else failure.status
            await self.cashier.settle(ticket, bill, attempt.tally, failure, status)
            if not goes_on:
                self.recorded = failure
                raise failure
            if pause is None:
                aliases, tries = aliases[1:], 0
            else:
                tries += 1
                await self.cutter.wait(asyncio.sleep(pause), None)

    async def read(self, dialect: Dialect, raw: bytes, redactor: Redactor) -> Asked:
        def checked() -> Json:
            return scrubbing.screen_seams(dialect.check(scrubbing.read_request(raw, redactor)))

        body = await self._compute(len(raw), checked)
        sent = self.client.request.headers.getall("anthropic-beta", ())
        betas = check_betas(sent, self.catalog.limits.extra_betas) if dialect is MESSAGES else ""
        lead = self.catalog.lead if self.permit.constitution else None
        return Asked(dialect, body, betas, lead, redactor, len(raw))

    async def prepare(self, asked: Asked, alias: str) -> Prepared:
        model = self.catalog.model(alias)
        return await self._compute(asked.size_bytes, lambda: prepare(asked, model, self.counts))

    def route(self, asked: Asked) -> list[str]:
        """The aliases to try. Vectors from two models do not compare, so embeddings get one."""
        if asked.dialect is EMBEDDINGS:
            return [asked.body["model"]]
        if self.permit.model is not None:
            return [self.permit.model]
        alias, settings = asked.body["model"], self.catalog.settings
        others = settings(alias).fallbacks
        if asked.dialect is not CHAT:
            others = tuple(other for other in others if settings(other).api == asked.dialect.api)
        return [alias, *others]

    async def _compute[T](self, size_bytes: int, work: Callable[[], T]) -> T:
        """A large request is worked on in a thread, so that other calls and a stop go on."""
        if size_bytes <= LARGE_BYTES:
            return work()
        return await self.cutter.wait(asyncio.wrap_future(_WORKERS.submit(work)), None)

    def _pause_before_retry(self, failure: Refusal, tries: int) -> float | None:
        """None when this model is not tried again. Only the client repeats what costs money."""
        limits = self.catalog.limits
        if not (isinstance(failure, Unbilled) and failure.retry and tries < limits.retries):
            return None
        if (told := failure.retry_after_seconds) is not None:
            return told if told <= limits.max_retry_wait_seconds else None
        backoff: float = limits.backoff_seconds * 2**tries * random.uniform(0.75, 1)
        return min(backoff, limits.max_retry_wait_seconds)
