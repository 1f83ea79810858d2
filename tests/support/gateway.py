"""The real gateway on a real database, in front of a scripted provider."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp

from lamarck_boot.scripted import Reply, ScriptedModel
from lamarck_gateway import permits
from lamarck_gateway.gatekeeper import Gatekeeper
from lamarck_gateway.models import transcripts
from lamarck_gateway.models.server import ModelGateway, Rules
from lamarck_gateway.models.settings import GatewaySettings, ModelSettings
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.money import holds
from lamarck_ledger.money.accounts import wallet

CONSTITUTION = "Do no harm."
PROVIDER_KEY = "provider-key-0123456789"
# In nano-dollars a token: 1,000 in, 2,000 out, 100 read from the cache, 1,250 written to it.
PRICE = {"input": 1, "output": 2, "cache_read": "0.1", "cache_write": "1.25"}
HELLO = [{"role": "user", "content": "Hello"}]


class Rig:
    """`default` speaks OpenAI's API and `claude` Anthropic's. Set `reply` to a Reply or a script."""

    def __init__(self, db, folder, stack):
        self.db = db
        self.reply = Reply("Hi there")
        self.stop = StopMarker(folder / "stop")
        self.provider = stack.enter_context(ScriptedModel(self._script))
        self.redactor = Redactor([PROVIDER_KEY])
        self.gateway = ModelGateway(
            db, Gatekeeper(db, self.stop), self._rules, lambda: self.redactor, {"KEY": PROVIDER_KEY}
        )
        self._stack = stack
        self.configure()

    def configure(self, models=None, **limits):
        usual = {"base_url": f"{self.provider.url}/v1", "key_env": "KEY", "price": PRICE}
        wanted = {"default": {}, "claude": {}} | (models or {})
        wanted["claude"] = {"api": "anthropic", "base_url": self.provider.url} | wanted["claude"]
        settings = {
            alias: ModelSettings(**usual | {"name": f"{alias}-model"} | own)
            for alias, own in wanted.items()
        }
        self.rules = Rules(
            settings, CONSTITUTION, GatewaySettings(**{"backoff_seconds": 0} | limits)
        )

    def issue(self, agent="ada", run="run-1", **terms):
        usual = {"payer": wallet(agent), "lineage": "line", "cap": None}
        usual |= {"endpoints": [permits.Endpoint.MODELS], "expires_at": time.time() + 3600}
        return self.db.write_sync(permits.issue, run=run, agent=agent, **usual | terms)

    def openai(self, token=None, **options):
        import openai

        options = {"max_retries": 0, "api_key": token or self.token} | options
        return self._closing(openai.AsyncOpenAI(base_url=f"{self.url}/v1", **options))

    def anthropic(self, token=None, **options):
        import anthropic

        options = {"max_retries": 0, "api_key": token or self.token} | options
        return self._closing(anthropic.AsyncAnthropic(base_url=self.url, **options))

    def open(self, path="/v1/chat/completions", *, token=None, headers=None, data=None, **fields):
        headers = {"authorization": f"Bearer {token or self.token}"} | (headers or {})
        if data is not None:
            return self.http.post(self.url + path, data=data, headers=headers)
        prompt = (
            {"input": "Hello"} if "responses" in path or "embed" in path else {"messages": HELLO}
        )
        body = {"model": "claude" if "messages" in path else "default"} | prompt | fields
        return self.http.post(self.url + path, json=body, headers=headers)

    async def post(self, *args, **fields):
        """The response, with its body in `said`."""
        async with self.open(*args, **fields) as response:
            response.said = await response.text()
        return response

    def spent(self, run="run-1"):
        return self.db.read_sync(holds.spent_in_run, run)

    def open_holds(self):
        return self.db.read_sync(holds.open_holds)

    def entries(self, run="run-1"):
        return self.db.read_sync(transcripts.read, run, limit=10_000)

    def statuses(self, run="run-1"):
        return [entry.status for entry in self.entries(run) if entry.status]

    def billed(self):
        """The provider's own count at PRICE, worked out apart from the gateway's code."""
        return sum(
            (bill.input_tokens - bill.cache_read_tokens - bill.cache_write_tokens) * 1000
            + bill.cache_read_tokens * 100
            + bill.cache_write_tokens * 1250
            + bill.output_tokens * 2000
            for bill in self.provider.bills
        )

    def _script(self, request):
        return self.reply(request) if callable(self.reply) else self.reply

    async def _rules(self):
        if isinstance(self.rules, Exception):
            raise self.rules
        return self.rules

    def _closing(self, client):
        self._stack.push_async_callback(client.close)
        return client


@asynccontextmanager
async def open_rig(db, folder):
    async with AsyncExitStack() as stack:
        rig = Rig(db, folder, stack)
        host, port = await rig.gateway.start("127.0.0.1", 0)
        stack.push_async_callback(rig.gateway.close)
        rig.url = f"http://{host}:{port}"
        rig.http = await stack.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        )
        issued = rig.issue()
        rig.token, rig.permit = issued.token, issued.permit
        yield rig


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
