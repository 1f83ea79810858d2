"""Who gets in, and what they may do."""

import json
import re
import time

import httpx
import pytest

from lamarck.console.door import is_served
from lamarck_boot.scripted import Reply, ScriptedModel
from lamarck_gateway import permits
from tests.support.colony import PUPPET
from tests.support.console import link, signed_in


def stranger(colony, **options):
    return httpx.AsyncClient(base_url=colony.address.url, trust_env=False, timeout=200, **options)


async def test_a_link_signs_in_once(colony):
    url = await link(colony)
    async with stranger(colony) as first, stranger(colony) as second:
        assert (await first.get("/")).status_code == 401
        entered = await first.get(url)
        assert {"HttpOnly", "SameSite=lax"} <= set(entered.headers["set-cookie"].split("; "))
        assert (await first.get("/")).status_code == 200
        assert (await first.get(url)).status_code == 303

        assert (await second.get(url)).status_code == 401
        assert (await second.get("/")).status_code == 401
    assert url.split("=")[1].encode() not in b"".join(
        file.read_bytes() for file in colony.folder.state.glob("colony.db*")
    )


async def test_links_and_sessions_run_out_but_outlive_a_restart(start_colony):
    days = [0]
    colony = await start_colony(clock=lambda: time.time() + days[0] * 86_400)
    async with stranger(colony) as browser:
        await browser.get(await link(colony))
        await colony.stop()
        await colony.start()
        unused, home = await link(colony), f"{colony.address.url}/"
        days[0] = 2
        assert (await browser.get(home)).status_code == 200
        days[0] = 15
        assert (await browser.get(home)).status_code == 401
        assert (await browser.get(unused)).status_code == 401


async def test_a_change_needs_the_token_the_origin_and_the_role(colony, console):
    async with signed_in(colony, "read-only") as reader:
        for client, headers in [
            (console, {"X-CSRF-Token": ""}),
            (console, {"X-CSRF-Token": reader.headers["X-CSRF-Token"]}),
            (console, {"Origin": "http://127.0.0.1:1"}),
            (console, {"Origin": "null"}),
            (reader, {}),
        ]:
            assert (await client.post("/stop", headers=headers)).status_code == 403
        assert not (await colony.get("/colony"))["stopped"]

        for path in ("/", "/settings/budget", "/settings/constitution", "/access", "/spawn"):
            assert re.findall(
                'method="post" action="(.*?)".*?<button', (await reader.get(path)).text
            ) == ["/sign-out"]
        assert (await reader.post("/sign-out")).is_success
        assert (await reader.get("/")).status_code == 401

    assert (await console.post("/stop")).is_success
    assert (await colony.get("/colony"))["stopped"]


async def test_the_cookie_alone_changes_nothing(colony, console):
    """Any server on another port of this host is sent the cookie."""
    key, [cookie] = console.headers["X-CSRF-Token"], console.cookies.values()
    async with stranger(colony, cookies=dict(console.cookies)) as holder:
        answers = [await holder.get(path) for path in ("/", "/access", "/login")]
        seen = "".join(f"{answer.headers.items()}{answer.text}" for answer in answers)
        assert key not in seen
        for guess in ("", cookie, *re.findall('name="session" content="(.*?)"', seen)):
            made = await holder.post(
                "/access/link", data={"role": "owner"}, headers={"X-CSRF-Token": guess}
            )
            assert made.status_code == 403
        assert (await holder.post("/stop", headers={"X-CSRF-Token": key})).is_success


async def test_only_its_own_host_names_are_served(colony, console):
    named = {"Host": "colony.example.com"}
    assert (await console.get("/", headers=named)).status_code == 400
    await colony.set("console.url", "https://Colony.example.com:443/")
    assert (await console.get("/", headers=named)).status_code == 200

    url = httpx.URL(await link(colony))
    assert str(url).startswith("https://colony.example.com/login")
    entered = await console.get(url.raw_path.decode(), headers=named)
    assert "Secure" in entered.headers["set-cookie"]


@pytest.mark.parametrize(
    ("host", "served"),
    [
        *[(host, True) for host in ("localhost:80", "127.0.0.1:7", "[::1]:7", "192.0.2.1")],
        *[(host, False) for host in ("", "localhost.example", "127.0.0.1.example", "[::1", "a b")],
    ],
)
def test_hosts(host, served):
    assert is_served(host, None) is served


async def test_every_answer_carries_the_content_policy(colony, console):
    async with stranger(colony) as outsider:
        answers = [await outsider.get(path) for path in ("/", "/static/mark.svg", "/static/no")]
    answers += [await console.get(path) for path in ("/", "/no", "/ledger/export.csv")]
    assert [answer.status_code for answer in answers] == [401, 200, 404, 200, 404, 200]
    for answer in answers:
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy


async def test_a_running_agents_token_opens_nothing(colony, console):
    await colony.spawn("ada", PUPPET)
    token = await colony.parts.core.db.write(_permit)
    gateway = "http://{}:{}/v1/models".format(*colony.parts.core.gateway.address)
    cookie = next(iter(console.cookies))
    async with stranger(colony, headers={"Authorization": f"Bearer {token}"}) as agent:
        assert (await agent.get(gateway)).status_code == 200
        agent.cookies[cookie] = token
        for path in ("/", "/api/agents", "/api/metrics", f"/login?code={token}", "/live"):
            assert (await agent.get(path)).status_code == 401


async def test_an_agent_that_has_the_cookie_cannot_reach_the_console(colony, console):
    [(name, cookie)] = console.cookies.items()
    with ScriptedModel(lambda request: Reply("")) as other:
        hosts = [f"localhost:{httpx.URL(url).port}" for url in (colony.address.url, other.url)]
        for key in ("egress.allow", "egress.private"):
            await colony.set(key, json.dumps(hosts))
        await colony.spawn("ada", PUPPET)
        woken = await colony.wake(
            "ada",
            f"""
            for host in {hosts}:
                asked = urllib.request.Request(f"http://{{host}}/v1/models")
                asked.add_header("Cookie", "{name}={cookie}")
                try:
                    print(urllib.request.urlopen(asked).status)
                except urllib.error.HTTPError as refusal:
                    print(refusal.code)
            """,
        )
    assert woken["output"].split() == ["403", "200"]


async def test_api_tokens_have_a_role_and_can_be_revoked(colony, console):
    made = await colony.post("/access/tokens", label="graphs", role="read-only")
    async with stranger(colony, headers={"Authorization": f"Bearer {made['secret']}"}) as reader:
        assert (await reader.get("/api/agents")).status_code == 200
        for path in ("/api/stop", "/api/access/links", "/api/access/webhook-secret"):
            assert (await reader.post(path, json={})).status_code == 403
        assert made["secret"] not in (await reader.get("/api/access")).text
        assert (await console.post(f"/access/{made['id']}/revoke")).is_success
        assert (await reader.get("/api/agents")).status_code == 401
    # A browser's cookie is sent unasked, so the API must not take it.
    assert (await console.get("/api/agents")).status_code == 401


def _permit(conn):
    return permits.issue(
        conn,
        run="ada.1",
        payer="wallet:ada",
        agent="ada",
        lineage="ada",
        cap=None,
        endpoints=list(permits.Endpoint),
        expires_at=time.time() + 600,
    ).token
