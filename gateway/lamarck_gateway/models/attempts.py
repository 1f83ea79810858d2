"""One attempt on one model, from the request to its bill."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp
import orjson

from lamarck_gateway.models import context, providers, scrubbing
from lamarck_gateway.models.billing import Bill, Ticket
from lamarck_gateway.models.cutting import Cutter
from lamarck_gateway.models.dialects import bridge
from lamarck_gateway.models.dialects.base import Tally
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.providers import Unbilled
from lamarck_gateway.models.refusal import Json, Refusal
from lamarck_gateway.models.streams import Relay, whole_as_stream

type Sink = Callable[[bytes], Awaitable[None]]

_TRAILER_SECONDS = 0.25
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class Attempt:
    def __init__(self, ticket: Ticket, session: aiohttp.ClientSession, sink: Sink) -> None:
        self._ticket = ticket
        self._prepared = ticket.prepared
        self._session = session
        self._sink = sink
        self.tally = Tally()
        self.failure: Refusal | None = None
        self.rest = bytearray()
        """What the client is sent only once the call is paid: a whole reply, or a stream's end."""

    async def run(self, cutter: Cutter, timeout_seconds: float) -> Bill:
        alias = self._prepared.model.alias
        if cutter.reason:
            self.failure = cutter.reason
            return Bill(0)
        try:
            await cutter.wait(self._exchange(), timeout_seconds)
        except Refusal as refusal:
            self.failure = refusal
        except TimeoutError:
            message = f"{alias} took over {timeout_seconds:g} seconds (gateway.timeout_seconds)."
            self.failure = providers.failed(message, http_status=504)
        except (aiohttp.ClientError, OSError):
            self.failure = providers.failed(f"The provider of {alias} dropped the connection.")
        except _MALFORMED:
            self.failure = providers.failed(f"The provider of {alias} sent a malformed reply.")
        return Bill(0) if isinstance(self.failure, Unbilled) else self._bill()

    def _bill(self) -> Bill:
        prepared, tokens = self._prepared, self._tokens()
        rates = prepared.model.rates
        if prepared.fit.doubtful and self.failure is None:
            limit = prepared.model.settings.context_tokens or rates.context_tokens
            self.failure = context.overflow(prepared.size, tokens, limit)
        return Bill(rates.cost(tokens), tokens) if tokens else Bill(self._ticket.hold.amount)

    def _tokens(self) -> Tokens | None:
        if not self.tally.usage_is_final:
            return None
        try:
            tokens = self._prepared.dialect.tokens(self.tally.usage)
        except _MALFORMED:
            return None
        # Servers that do not count fill in zeros.
        return tokens if tokens.input else None

    async def _exchange(self) -> None:
        prepared, asked = self._prepared, self._prepared.asked
        payload = prepared.payload(self._ticket.output_tokens)
        async with await providers.send(
            self._session,
            prepared.model,
            prepared.dialect.path,
            payload,
            asked.betas,
            asked.redactor,
        ) as response:
            if not asked.body.get("stream"):
                self.rest += orjson.dumps(self._read(await providers.read_all(response)))
            elif (first := await response.content.readany()).lstrip().startswith(b"{"):
                # Simple servers ignore `stream`.
                reply = self._read(first + await providers.read_all(response))
                self.rest += whole_as_stream(reply, asked.dialect, asked.body)
            else:
                await self._relay(response, first)

    def _read(self, data: bytes) -> Json:
        dialect, asked = self._prepared.dialect, self._prepared.asked
        reply = scrubbing.clean_reply(orjson.loads(data), asked.redactor)
        self.tally.usage, self.tally.usage_is_final = reply.get("usage") or {}, True
        if reply.get("error"):
            raise providers.failed(f"The provider failed: {reply['error']!s:.2000}")
        dialect.read_whole(reply, self.tally)
        return reply if dialect is asked.dialect else bridge.to_chat(reply)

    async def _relay(self, response: aiohttp.ClientResponse, data: bytes) -> None:
        prepared, asked, tally = self._prepared, self._prepared.asked, self.tally
        relay = Relay(
            prepared.dialect, tally, asked.redactor, client=asked.dialect, asked=asked.body
        )
        while data:
            providers.require_within_limit(response)
            events = relay.feed(data)
            if prepared.fit.doubtful or tally.ended:
                self.rest += events
            elif events:
                await self._sink(events)
            data = b"" if tally.error or tally.ended else await response.content.readany()
        self.rest += relay.finish()
        if tally.error:
            raise providers.failed(
                f"The provider failed: {asked.redactor.redact(tally.error):.2000}"
            )
        if not tally.ended:
            raise providers.failed("The provider's stream stopped before its end.")
        if not response.content.is_eof():
            # Reading to the very end lets the connection serve again.
            with suppress(aiohttp.ClientError, TimeoutError):
                await asyncio.wait_for(response.content.readany(), _TRAILER_SECONDS)
