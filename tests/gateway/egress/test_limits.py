"""Limits, the audit trail, and cutting what is under way."""

import asyncio
import gzip
from contextlib import AsyncExitStack

import httpx
import pytest
from aiohttp import web

from lamarck_gateway import permits
from lamarck_gateway.egress import audit
from lamarck_ledger import flags
from tests.support.web import until

pytestmark = pytest.mark.asyncio(loop_scope="module")


class Endless:
    """A reply that never ends: a flood, or one line and then silence."""

    def __init__(self, *, flood):
        self.flood, self.sent_bytes, self.ended = flood, 0, False

    async def __call__(self, request):
        reply = web.StreamResponse()
        await reply.prepare(request)
        try:
            await reply.write(b"first\n")
            while self.flood:
                await reply.write(bytes(2**16))
                self.sent_bytes += 2**16
                await asyncio.sleep(0)
            await asyncio.Event().wait()
        finally:
            self.ended = True


async def test_a_request_and_its_reply_are_audited_with_the_agents_words_apart(egress, site):
    await egress.fetch(f"{site.url}/chosen-{'x' * 5000}", "POST", content=b"12345678")
    (request,) = egress.events("egress.request")
    (reply,) = await until(lambda: egress.events("egress.reply"))
    assert request.agent == egress.agent
    assert request.facts == {
        "permit": egress.permit.id,
        "rule": site.host,
        "sent_bytes": 8,
        "secrets": [],
    }
    assert request.text.startswith(f"POST {site.url}/chosen-")
    assert len(request.text) == audit.MAX_TEXT_CHARACTERS
    assert reply.facts == {
        "permit": egress.permit.id,
        "request": request.id,
        "status": 200,
        "received_bytes": 5,
        "complete": True,
        "failure": None,
    }


async def test_what_cannot_be_audited_is_not_sent(egress, site, monkeypatch):
    def full_disk(*_):
        raise OSError("no space left")

    monkeypatch.setattr(audit, "record", full_disk)
    assert (await egress.fetch(site.url)).status_code == 503
    assert site.connections == 0


async def test_a_flood_of_refusals_is_sampled_and_hides_nothing_else(egress):
    async with egress.client() as client:
        for _ in range(260):
            await client.get("http://unlisted.test/")
        await client.get("http://unlisted.test/", params={"k": egress.token})
    *flood, leak = egress.events("egress.refused")
    assert [event.facts["number"] for event in flood] == [*range(1, 101), 128, 256]
    assert leak.facts["reason"] == "leak"


async def test_the_rate_is_limited_for_each_agent(egress, site):
    egress.set(requests_per_minute=2)
    replies = [await egress.fetch(site.url, token=egress.issue().token) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert (await egress.fetch(site.url, token=egress.issue(agent="neighbour").token)).is_success


async def test_sub_agents_share_their_runs_requests(egress, site):
    egress.set(max_requests_per_run=1)
    helper = egress.db.write_sync(permits.issue_child, egress.permit, cap=None, label="helper")
    assert (await egress.fetch(site.url)).is_success
    assert "egress.max_requests_per_run" in (await egress.fetch(site.url, token=helper.token)).text
    assert egress.db.read_sync(flags.list_flags, agent=egress.agent)[0].kind == "egress.quota"
    assert (await egress.fetch(site.url, token=egress.issue().token)).is_success


@pytest.mark.parametrize("chunked", [False, True])
async def test_a_body_may_reach_its_limit_but_not_pass_it(egress, any_site, chunked):
    async def in_chunks(size):
        yield bytes(size - 1)
        yield b"!"

    egress.set(max_request_bytes=3_000_000)
    for size, status in ((3_000_001, 413), (3_000_000, 200)):
        content = in_chunks(size) if chunked else bytes(size)
        assert (await egress.fetch(any_site.url, "PUT", content=content)).status_code == status
    assert [len(seen.body) for seen in any_site.seen] == [3_000_000]
    assert [event.facts["reason"] for event in egress.events("egress.refused")] == ["too_large"]


async def test_a_run_cannot_park_many_large_uploads_in_the_proxy(egress, site):
    egress.set(max_request_bytes=1000)
    async with AsyncExitStack() as stack:
        for _ in range(5):
            _, writer = await stack.enter_async_context(egress.connect(site.host, "localhost"))
            writer.write(b"PUT / HTTP/1.1\r\nContent-Length: 1000\r\n\r\n" + bytes(999))
        while (await egress.fetch(site.url, "PUT", content=b"x")).status_code != 429:
            pass
        assert (
            await egress.fetch(site.url, "PUT", content=b"x", token=egress.issue().token)
        ).is_success
    while not (await egress.fetch(site.url, "PUT", content=b"x")).is_success:
        pass


async def test_a_reply_that_is_too_large_is_refused_or_cut(egress, site):
    async def large(_):
        return web.Response(body=bytes(600_000))

    egress.set(max_bytes_per_run=1_000_000)
    site.handler = large
    assert len((await egress.fetch(site.url)).content) == 600_000
    await until(lambda: egress.events("egress.reply"))
    assert "egress.max_bytes_per_run" in (await egress.fetch(site.url)).text
    site.handler = endless = Endless(flood=True)
    with pytest.raises(httpx.TransportError):
        await egress.fetch(site.url)
    await until(lambda: endless.ended and len(egress.events("egress.reply")) == 3)
    assert (await egress.fetch(site.url)).headers["Lamarck-Refusal"] == "quota"


async def test_parallel_downloads_share_the_byte_limit(egress, site):
    egress.set(max_bytes_per_run=20 * 2**20)
    everyone = asyncio.Barrier(4)

    async def together(request):
        await everyone.wait()
        return await Endless(flood=True)(request)

    site.handler = together
    await asyncio.gather(*(egress.fetch(site.url) for _ in range(4)), return_exceptions=True)
    await until(lambda: len(egress.events("egress.reply")) == 4)
    assert (
        20 * 2**20
        < sum(e.facts["received_bytes"] for e in egress.events("egress.reply"))
        < 30 * 2**20
    )


async def test_a_compression_bomb_is_cut(egress, site):
    async def bomb(_):
        return web.Response(body=gzip.compress(bytes(2**25)), headers={"Content-Encoding": "gzip"})

    site.handler = bomb
    egress.secret("API", "makes the proxy unpack", site)
    egress.set(max_bytes_per_run=2**24)
    with pytest.raises(httpx.TransportError):
        await egress.fetch(site.url)


async def test_open_connections_are_limited_for_each_run(egress, site):
    egress.set(max_connections_per_run=2)
    async with egress.connect(site.host), egress.connect(site.host):
        assert (await egress.fetch(site.url)).status_code == 429
        assert (await egress.fetch(site.url, token=egress.issue().token)).is_success
    while not (await egress.fetch(site.url)).is_success:
        pass


async def test_a_reader_that_stalls_slows_the_host_and_is_still_cut(egress, site):
    site.handler = endless = Endless(flood=True)
    async with egress.connect(site.host, "localhost") as (_, writer):
        writer.write(b"GET / HTTP/1.1\r\n\r\n")
        before = 0
        while not before or before != endless.sent_bytes:
            before = endless.sent_bytes
            await asyncio.sleep(0.2)
        assert endless.sent_bytes < 2**26
        egress.stop.engage("test")
        await until(lambda: endless.ended)


@pytest.mark.parametrize("cause", ["revoked", "stopped"])
async def test_a_stream_flows_at_once_and_is_cut_at_both_ends(egress, any_site, cause):
    any_site.handler = endless = Endless(flood=False)
    egress.secret("API", "so that it is scrubbed", any_site)
    async with egress.client() as client, client.stream("GET", any_site.url) as reply:
        lines = reply.aiter_lines()
        assert await anext(lines) == "first"
        if cause == "revoked":
            egress.db.write_sync(permits.revoke_run, egress.permit.run)
        else:
            egress.stop.engage("test")
        with pytest.raises((httpx.RemoteProtocolError, httpx.ReadError)):
            await anext(lines)
    await until(lambda: endless.ended)
    (ending,) = await until(lambda: egress.events("egress.reply"))
    assert not ending.facts["complete"]
    assert (await egress.fetch(any_site.url)).status_code in (403, 407)
    assert len(any_site.seen) == 1


async def test_many_requests_at_once_each_get_their_own_reply(egress, site):
    async def echo(request):
        return web.Response(text=request.path)

    site.handler = echo
    async with egress.client() as client:
        replies = await asyncio.gather(*(client.get(f"{site.url}/{n}") for n in range(60)))
    assert [reply.text for reply in replies] == [f"/{n}" for n in range(60)]
