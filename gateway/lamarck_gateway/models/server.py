"""The model gateway: the only way from an agent to a model (promises P1, P3 and P5)."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack

import structlog
from aiohttp import web

from lamarck_gateway.gatekeeper import Denied, Gatekeeper
from lamarck_gateway.models import lookups, providers, retention
from lamarck_gateway.models.answering import Client, json_response
from lamarck_gateway.models.billing import Cashier
from lamarck_gateway.models.calls import Call
from lamarck_gateway.models.catalog import Catalog, Rules
from lamarck_gateway.models.cutting import Cutter, denial
from lamarck_gateway.models.dialects.base import Dialect
from lamarck_gateway.models.preparing import CHAT, EMBEDDINGS, MESSAGES, RESPONSES, Asked
from lamarck_gateway.models.prompts import Counts
from lamarck_gateway.models.refusal import Refusal, unavailable
from lamarck_gateway.models.settings import GatewaySettings
from lamarck_gateway.models.throttle import Throttle
from lamarck_gateway.permits import Endpoint, Permit
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.money import holds

__all__ = ["ModelGateway", "Rules"]

log = structlog.get_logger()

UPKEEP_SECONDS = 120.0
_FIRST_UPKEEP_SECONDS = 10.0
_CLOSING_SECONDS = 5
_PAID = {
    "/v1/chat/completions": CHAT,
    "/v1/responses": RESPONSES,
    "/v1/messages": MESSAGES,
    "/v1/embeddings": EMBEDDINGS,
}
_COUNTING = {"/v1/messages/count_tokens": MESSAGES, "/v1/responses/input_tokens": RESPONSES}
_MODELS = "/v1/models"


class ModelGateway:
    def __init__(
        self,
        db: Database,
        gatekeeper: Gatekeeper,
        rules: Callable[[], Awaitable[Rules]],
        redactor: Callable[[], Redactor],
        environ: Mapping[str, str],
    ) -> None:
        self._db = db
        self._gatekeeper = gatekeeper
        self._rules = rules
        self._redactor = redactor
        self._environ = environ
        self._catalog: Catalog | None = None
        self._cashier = Cashier(db, gatekeeper)
        self._counts = Counts()
        self._throttle = Throttle()
        self._open_calls: dict[Cutter, asyncio.Future[None]] = {}
        self._stack = AsyncExitStack()

    async def start(self, host: str, port: int) -> tuple[str, int]:
        self._session = await self._stack.enter_async_context(providers.open_session())
        server = web.Server(self._handle, access_log=None, auto_decompress=False)
        runner = web.ServerRunner(server, shutdown_timeout=_CLOSING_SECONDS)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        self._stack.push_async_callback(self._cut_open_calls)
        site = web.TCPSite(runner, host, port, backlog=1024)
        await site.start()
        self._stack.push_async_callback(site.stop)
        self._stack.callback(asyncio.create_task(self._keep_up()).cancel)
        self.address: tuple[str, int] = host, int(runner.addresses[0][1])
        return self.address

    async def close(self) -> None:
        """Calls still open are cut and settled."""
        await self._stack.aclose()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        client = Client(request)
        try:
            return await self._route(client, request.method, request.path)
        except Exception as error:
            return await client.refuse(_as_refusal(error))

    async def _route(self, client: Client, method: str, path: str) -> web.StreamResponse:
        # A paid call's permit is confirmed in the transaction that takes its hold.
        admit = self._gatekeeper.identify if path in _PAID else self._gatekeeper.admit
        permit = await admit(client.token, Endpoint.MODELS)
        try:
            catalog = await self._current_catalog()
        except LamarckError as error:
            self._throttle.count_call(permit, GatewaySettings())
            refusal = _as_refusal(error)
            await self._cashier.note_refusal(permit, refusal, refusal.status)
            raise refusal from None
        self._throttle.count_call(permit, catalog.limits)
        if method == "POST" and (dialect := _PAID.get(path) or _COUNTING.get(path)):
            return await self._serve(client, permit, catalog, dialect, counting=path in _COUNTING)
        if method == "GET" and path == _MODELS:
            return json_response(lookups.list_models(catalog))
        if method == "GET" and path.startswith(f"{_MODELS}/"):
            return json_response(lookups.describe_model(catalog, path[len(_MODELS) + 1 :]))
        offered = ", ".join([*_PAID, *_COUNTING, _MODELS])
        raise Refusal(404, "unknown_endpoint", f"The gateway serves only {offered}.")

    async def _serve(
        self, client: Client, permit: Permit, catalog: Catalog, dialect: Dialect, *, counting: bool
    ) -> web.StreamResponse:
        cutter, patience = Cutter(), catalog.limits.timeout_seconds
        call = Call(client, permit, catalog, cutter, self._cashier, self._counts, self._session)
        slots = self._throttle.slots(permit, catalog.limits)
        self._open_calls[cutter] = asyncio.get_running_loop().create_future()
        try:
            with self._gatekeeper.watch(permit, cutter.cut):
                # A timer is costly, so it is set only when there is something to wait for.
                turn = slots.acquire()
                await (cutter.wait(turn, patience) if slots.locked() else turn)
                try:
                    asked = await self._read(call, dialect)
                    if counting:
                        rest = await lookups.count_tokens(call, asked)
                    else:
                        rest = await call.serve(asked)
                finally:
                    slots.release()
        except Exception as error:
            refusal = _as_refusal(error)
            if refusal is not call.recorded:
                await self._cashier.note_refusal(permit, refusal, refusal.status)
            raise refusal from None
        finally:
            self._open_calls.pop(cutter).set_result(None)
        return await client.answer(rest, stream=not counting and asked.body.get("stream", False))

    async def _read(self, call: Call, dialect: Dialect) -> Asked:
        limits = call.catalog.limits
        body = call.client.body(limits.max_body_bytes)
        arrived = call.client.request.content.is_eof()
        raw = await (body if arrived else call.cutter.wait(body, limits.timeout_seconds))
        self._throttle.count_body(call.permit, len(raw))
        return await call.read(dialect, raw, self._redactor())

    async def _current_catalog(self) -> Catalog:
        rules = await self._rules()
        if self._catalog is None or self._catalog.rules is not rules:
            self._catalog = Catalog(rules, self._environ)
        return self._catalog

    async def _cut_open_calls(self) -> None:
        while self._open_calls:
            for cutter in self._open_calls:
                cutter.cut(Denied(503, "Lamarck is shutting down."))
            await asyncio.wait(list(self._open_calls.values()))

    async def _keep_up(self) -> None:
        """Charges the holds that a lost gateway left, and deletes transcripts past their limits."""
        # The first is soon, since a colony may only ever be up for short runs.
        await asyncio.sleep(min(_FIRST_UPKEEP_SECONDS, UPKEEP_SECONDS))
        while True:
            try:
                await self._db.write(holds.expire_holds)
                await retention.prune(self._db, (await self._rules()).gateway)
            except Exception as error:
                log.warning("the gateway's upkeep failed", error=str(error))
            await asyncio.sleep(UPKEEP_SECONDS)


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case Denied():
            return denial(error)
        case LamarckError():
            # The cause may quote the owner's files.
            log.warning("a model call was refused", error=str(error))
            message = "The owner's settings or ledger cannot be used. `lamarck doctor` says why."
            return unavailable("spending_paused", message)
        case TimeoutError() | ConnectionError() | web.RequestPayloadError():
            return Refusal(408, "not_received", "The call did not arrive whole and in time.")
    log.error("a model call failed inside the gateway", exc_info=error)
    return Refusal(500, "internal_error", "The gateway failed. The colony's log says why.")
