"""What other programs read: the schema, metrics, health, the log and the webhook."""

import base64
import hmac
import json
import re

import httpx
import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from lamarck.owner import webhook
from lamarck_ledger import flags
from tests.support.colony import PROVIDER_KEY, PUPPET
from tests.support.web import Site, until


async def test_every_route_is_in_the_schema_and_needs_a_token(colony):
    schema = await colony.get("/openapi.json")
    routes = [
        (method, path, about)
        for path, item in schema["paths"].items()
        for method, about in item.items()
    ]
    assert schema["servers"] == [{"url": "/api"}]
    assert len({about["operationId"] for *_, about in routes}) == len(routes) > 60

    async with httpx.AsyncClient(
        base_url=colony.http.base_url, trust_env=False, timeout=200
    ) as stranger:
        statuses = {
            path: (await stranger.request(method, re.sub("{.*?}", "1", path))).status_code
            for method, path, _ in routes
        }
    assert statuses.pop("/health") == 200
    assert set(statuses.values()) == {401}


async def test_metrics_and_the_log_follow_an_episode(colony):
    await colony.spawn("ada", PUPPET)
    episode = await colony.wake("ada", "chat(); chat()")
    families = text_string_to_metric_families((await colony.http.get("/metrics")).text)
    values = {
        (it.name, *it.labels.values()): it.value for family in families for it in family.samples
    }
    assert values["lamarck_spent_dollars_total", "real"] == float(episode["cost"]) > 0
    assert values["lamarck_model_calls_total",] == 2
    assert values["lamarck_cap_dollars", "total"] == 20
    assert (values["lamarck_agents", "alive"], values["lamarck_stopped",]) == (1, 0)

    log = colony.folder.log.read_text()
    assert ("ada", "ada.1") in [
        (it.get("agent"), it.get("episode")) for it in map(json.loads, log.splitlines())
    ]
    assert PROVIDER_KEY not in log


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(webhook, "POLL_SECONDS", 0.01)


async def test_the_webhook_retries_in_order_and_signs(hasty, colony):
    async def receive(request):
        return web.Response(status=503 if len(site.seen) <= webhook.FAILURES_BEFORE_FLAG else 204)

    async with Site(receive, tls=False, name="127.0.0.1") as site:
        colony.world.environ["HOOK"] = f"{site.url}/a-secret-path"
        for summary in ("first <!channel>", "second"):
            await colony.db.write(flags.raise_flag, "note", summary, text="an agent's words")
        await colony.set("console.webhook_url_env", "HOOK")
        await until(lambda: len(site.seen) == webhook.FAILURES_BEFORE_FLAG + 2, 200)

    *tries, last = site.seen
    assert len({seen.headers["webhook-id"] for seen in tries}) == 1
    assert json.loads(tries[0].body)["text"].endswith("first &lt;!channel&gt;")
    assert json.loads(last.body)["data"]["summary"] == "second"
    assert b"agent's words" not in last.body

    key = base64.b64decode(
        (await colony.post("/access/webhook-secret"))["secret"].removeprefix("whsec_")
    )
    signed = (
        f"{last.headers['webhook-id']}.{last.headers['webhook-timestamp']}.".encode() + last.body
    )
    assert (
        last.headers["webhook-signature"]
        == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    )

    [failing] = [
        it for it in await colony.get("/flags", resolved=True) if it["kind"] == "webhook_failing"
    ]
    assert failing["resolved_at"]
    assert "a-secret-path" not in failing["summary"]
