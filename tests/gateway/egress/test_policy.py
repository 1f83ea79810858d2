"""Who may reach what, through the real proxy."""

import socket

import httpx
import pytest
from aiohttp import web

from lamarck_gateway import permits
from lamarck_gateway.egress.errands import Request
from lamarck_gateway.egress.refusal import Refused
from lamarck_ledger import flags
from lamarck_ledger.errors import LamarckError
from tests.support.web import Site

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_an_empty_allowlist_allows_nothing_and_says_how_to_ask(egress, any_site):
    egress.set(allow=[])
    reply = await egress.fetch(any_site.url)
    assert reply.status_code == 403
    assert f'POST $LAMARCK_API/hosts with {{"host": "{any_site.host}"' in reply.text
    assert any_site.connections == 0

    egress.allow(any_site)
    assert (await egress.fetch(any_site.url)).text == "hello"
    assert "Proxy-Authorization" not in any_site.seen[0].headers
    assert any_site.seen[0].headers["Host"] == any_site.host


async def test_a_private_address_must_be_listed_as_well_as_allowed(egress, any_site):
    egress.set(private=[])
    assert "egress.private" in (await egress.fetch(any_site.url)).text
    assert any_site.connections == 0
    egress.set(private=[f"127.0.0.1:{any_site.port}"])
    assert (await egress.fetch(any_site.url)).text == "hello"


async def test_another_port_of_an_allowed_host_is_refused(egress, site):
    async with Site() as other:
        assert (await egress.fetch(other.url)).status_code == 403
        assert other.connections == 0
    assert (await egress.fetch(site.url)).status_code == 200


async def test_a_name_is_looked_up_once_and_only_when_it_is_allowed(egress):
    async with Site(name="shop.test") as site:
        egress.names["shop.test"] = ["127.0.0.1"]
        assert (await egress.fetch(site.url)).status_code == 403
        assert egress.looked_up == []
        egress.allow(site)
        # Only the fake resolver knows the name, so the proxy dialled the address it was given.
        assert (await egress.fetch(site.url)).text == "hello"
        assert egress.looked_up == ["shop.test"]


async def test_a_name_that_moves_is_checked_again_on_a_kept_alive_connection(egress):
    async with (
        Site(name="shop.test") as site,
        Site(name="shop.test", at=("127.0.0.2", site.port)) as inner,
        egress.client() as client,
    ):
        egress.set(allow=[site.host], private=[f"127.0.0.1:{site.port}"])
        egress.names["shop.test"] = ["127.0.0.1"]
        assert (await client.get(site.url)).status_code == 200
        egress.names["shop.test"] = ["127.0.0.2"]
        assert (await client.get(site.url)).headers["Lamarck-Refusal"] == "private"
        assert (len(site.seen), inner.connections) == (1, 0)


async def test_a_change_of_settings_applies_to_the_next_request_on_a_connection(egress, any_site):
    async with egress.client() as client:
        for _ in range(3):
            assert (await client.get(any_site.url)).status_code == 200
        assert any_site.connections == 1
        egress.set(allow=[])
        assert (await client.get(any_site.url)).status_code == 403
    assert len(any_site.seen) == 3


async def test_a_kept_alive_connection_does_not_outlive_the_authority_that_vouched(egress, site):
    async with egress.client() as client:
        assert (await client.get(site.url)).status_code == 200
        egress.set(ca_file=None)
        reply = await client.get(site.url)
    assert reply.status_code == 502 and "egress.ca_file" in reply.text
    assert len(site.seen) == 1


@pytest.mark.parametrize("name", ["missing.pem", "egress.db"])
async def test_an_unusable_ca_file_is_named(egress, site, name):
    egress.set(ca_file=name)
    reply = await egress.fetch(site.url)
    assert reply.status_code == 503 and "egress.ca_file" in reply.text


async def test_a_ca_file_as_windows_saves_it(egress, site):
    pem = (egress.folder / "sites.pem").read_text()
    (egress.folder / "saved.pem").write_text(pem, encoding="utf-8-sig", newline="\r\n")
    egress.set(ca_file="saved.pem")
    assert (await egress.fetch(site.url)).is_success


async def test_one_plain_connection_can_serve_two_hosts(egress):
    async with Site(tls=False) as one, Site(tls=False) as two, egress.client() as client:
        egress.allow(one, two)
        for site in (one, two, one):
            assert (await client.get(site.url)).status_code == 200
        assert (len(one.seen), len(two.seen)) == (2, 1)


async def test_methods_and_paths(egress, any_site):
    egress.set(allow=[{"host": any_site.host, "methods": ["get"], "paths": ["/simple"]}])
    for method, path, headers in [
        ("POST", "/simple/x", {}),
        ("GET", "/simpler", {}),
        ("GET", "/simple/%2e%2e/admin", {}),
        ("GET", "/simple/x", {"X-HTTP-Method-Override": "DELETE"}),
    ]:
        reply = await egress.fetch(any_site.url + path, method, headers=headers)
        assert reply.status_code == 403
    assert (await egress.fetch(any_site.url + "/simple/@a%2fb?q=1")).status_code == 200
    assert [seen.path for seen in any_site.seen] == ["/simple/@a%2fb?q=1"]


async def test_a_lineage_may_have_more_hosts(egress, site):
    egress.set(allow=[], lineages={"chosen": {"allow": [site.host]}})
    assert (await egress.fetch(site.url)).status_code == 403
    assert (await egress.fetch(site.url, token=egress.issue(lineage="chosen").token)).is_success


@pytest.mark.parametrize("known_as", ["localhost", "127.0.0.1", "0.0.0.0", "models.test"])
@pytest.mark.parametrize("role", ["model", "listener"])
async def test_models_and_the_platform_are_closed_under_any_name(egress, any_site, known_as, role):
    egress.names["models.test"] = ["127.0.0.1"]
    if role == "model":
        egress.model_urls = [f"http://{known_as}:{any_site.port}/v1"]
    else:
        egress.listeners = [(known_as, any_site.port)]
    assert "no setting opens it" in (await egress.fetch(any_site.url)).text
    assert any_site.connections == 0
    raised = egress.db.read_sync(flags.list_flags, agent=egress.agent)
    assert [flag.kind for flag in raised] == (["egress.provider"] if role == "model" else [])

    egress.model_urls, egress.listeners = [], []
    assert (await egress.fetch(any_site.url)).status_code == 200


async def test_the_proxy_does_not_dial_itself(egress):
    itself = "localhost:{1}".format(*await egress.proxy.address())
    egress.set(allow=[itself], private=[itself])
    assert (await egress.fetch(f"http://{itself}/")).headers["Lamarck-Refusal"] == "platform"


async def test_each_hop_of_a_redirect_is_checked(egress, site):
    async with Site() as elsewhere:

        async def redirect(_):
            return web.Response(status=302, headers={"Location": elsewhere.url})

        site.handler = redirect
        assert (await egress.fetch(site.url, follow_redirects=True)).status_code == 403
        assert elsewhere.connections == 0
        egress.allow(elsewhere)
        assert (await egress.fetch(site.url, follow_redirects=True)).text == "hello"


async def test_only_a_live_open_permit_for_egress_passes(egress, any_site):
    ended = egress.issue()
    egress.db.write_sync(permits.revoke_run, ended.permit.run)
    sealed = egress.issue(sealed=True)
    for token, status in [
        ("lmk_" + "0" * 40, 407),
        (ended.token, 407),
        (egress.issue(expires_at=1).token, 407),
        (egress.issue(endpoints=[permits.Endpoint.MODELS]).token, 403),
        (sealed.token, 403),
    ]:
        assert (await egress.fetch(any_site.url, token=token)).status_code == status
    assert any_site.connections == 0
    assert [event.text for event in egress.events("egress.refused", sealed.permit.run)] == [None]
    assert (await egress.fetch(any_site.url)).status_code == 200


async def test_a_sealed_run_is_refused_in_the_words_that_any_run_gets(egress, any_site):
    sealed = await egress.fetch(any_site.url, token=egress.issue(sealed=True).token)
    egress.settings = egress.settings.model_copy(update={"allow": ()})
    ordinary = await egress.fetch(any_site.url)
    assert (sealed.status_code, sealed.text) == (403, ordinary.text)


@pytest.mark.parametrize("error", [LamarckError("line 3 of /owner/file"), KeyError("/owner/file")])
async def test_a_failure_while_deciding_refuses(egress, any_site, error):
    async def fail():
        raise error

    egress.before_rules = fail
    reply = await egress.fetch(any_site.url)
    assert reply.status_code == 503 and "/owner" not in reply.text
    assert any_site.connections == 0


async def test_websockets_are_refused(egress, any_site):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    assert (await egress.fetch(any_site.url, headers=upgrade)).status_code == 501
    assert any_site.connections == 0
    assert (await egress.fetch(any_site.url, headers={"Upgrade": "h2c"})).status_code == 200
    assert "Upgrade" not in any_site.seen[0].headers


async def test_a_host_that_is_down_or_unknown_is_a_502(egress):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = "{}:{}".format(*deaf.getsockname())
        egress.set(allow=[host, "unknown.test"], private=[host])
        assert "does not answer" in (await egress.fetch(f"https://{host}")).text
    assert "could not be resolved" in (await egress.fetch("https://unknown.test/")).text


async def test_the_platform_sends_under_the_agents_rules_and_secrets(egress, site):
    async def missing(_):
        return web.Response(status=404, text="gone", headers={"Lamarck-Refusal": "forged"})

    site.handler = missing
    egress.secret("CLOUD", "cloud-credential", site, agents=[egress.agent])
    egress.db.write_sync(permits.revoke_agent, egress.agent)
    request = Request("DELETE", f"{site.url}/vm/1", {"X-Key": "{{secret:CLOUD}}"}, b"now")

    reply = await egress.proxy.send(egress.agent, "founder", request)
    assert (reply.status, reply.body) == (404, b"gone")
    assert (site.seen[0].headers["X-Key"], site.seen[0].body) == ("cloud-credential", b"now")

    with pytest.raises(Refused, match="No secret of that name"):
        await egress.proxy.send("stranger", "founder", request)
    for url in (f"ftp://{site.host}/", "not a url", "http://"):
        with pytest.raises(Refused):
            await egress.proxy.send(egress.agent, "founder", Request("GET", url))
    egress.stop.engage("test")
    with pytest.raises(Refused, match="stopped"):
        await egress.proxy.send(egress.agent, "founder", request)
    egress.stop.release()
    egress.set(allow=[])
    with pytest.raises(Refused, match="not an allowed host"):
        await egress.proxy.send(egress.agent, "founder", request)
    assert len(site.seen) == 1


async def test_no_token_gets_a_challenge(egress):
    host, port = await egress.proxy.address()
    async with (
        Site(tls=False) as site,
        httpx.AsyncClient(proxy=f"http://{host}:{port}", trust_env=False) as client,
    ):
        egress.allow(site)
        for reply in (
            await client.get(site.url),
            await client.post(site.url, content=b"x" * 10**6),
        ):
            assert reply.status_code == 407
            assert reply.headers["Proxy-Authenticate"].startswith("Basic")
        assert site.connections == 0
