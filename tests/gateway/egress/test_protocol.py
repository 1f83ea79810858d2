"""Requests that no ordinary client would write."""

import asyncio
from contextlib import suppress

import pytest

from tests.support.web import Site

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def status_of(connection, text):
    reader, writer = connection
    writer.write(text.encode())
    return int((await reader.readline()).split()[1])


@pytest.mark.parametrize(
    ("server_name", "headers", "status"),
    [
        ("localhost", "Host: {host}", 200),
        ("LOCALHOST", "Host: LocalHost.", 200),
        ("other.test", "Host: {host}", 400),
        ("localhost", "Host: other.test", 400),
        ("localhost", "Host: localhost:1", 400),
        ("localhost", "Host: {host}\r\nHost: other.test", 400),
        ("localhost", "Host: {host}\r\nX: a\r\n Host: other.test", 400),
        ("localhost", "Host: {host}\r\nContent-Length: 1\r\nTransfer-Encoding: chunked", 400),
        ("localhost", "Host: {host}\r\nContent-Length: -1", 400),
        ("localhost", "Host: {host}\r\nX: " + "a" * 70_000, 413),
    ],
    ids=lambda value: str(value)[:70],
)
async def test_tunnel_server_name_and_headers_must_agree(
    egress, site, server_name, headers, status
):
    async with egress.connect(site.host, server_name) as connection:
        request = f"GET / HTTP/1.1\r\n{headers.format(host=site.host)}\r\n\r\n"
        assert await status_of(connection, request) == status
    assert site.connections == (status == 200)


async def test_agreement_is_checked_for_every_request_in_a_tunnel(egress, site):
    async with egress.connect(site.host, "localhost") as (reader, writer):
        writer.write(
            b"".join(f"GET / HTTP/1.1\r\nHost: {h}\r\n\r\n".encode() for h in (site.host, "b.test"))
        )
        first, second = (await reader.read()).split(b"hello")
    assert first.startswith(b"HTTP/1.1 200") and second.startswith(b"HTTP/1.1 400")
    assert len(site.seen) == 1


async def test_a_full_url_inside_a_tunnel_cannot_name_another_host(egress, site):
    async with Site() as other, egress.connect(site.host, "localhost") as connection:
        request = f"GET {other.url}/x HTTP/1.1\r\nHost: {site.host}\r\n\r\n"
        assert await status_of(connection, request) == 200
        assert (site.seen[0].path, other.connections) == ("/x", 0)


async def test_a_tunnel_dials_nothing_until_a_request_is_approved(egress, site):
    for opening in (b"SSH-2.0-x\r\n\r\n", f"CONNECT {site.host} HTTP/1.1\r\n\r\n".encode()):
        async with egress.connect(site.host) as (reader, writer):
            writer.write(opening)
            assert (await reader.read()).startswith(b"HTTP/1.1 400")
    assert site.connections == 0
    assert (await egress.fetch(site.url)).is_success


async def test_plain_http_in_a_tunnel_works_but_gets_no_secret(egress):
    async with Site(tls=False) as site:
        egress.allow(site)
        egress.secret("API", "not over plain http", site)
        for header, status in (("X-Key: {{secret:API}}", 403), ("X-Key: mine", 200)):
            async with egress.connect(site.host) as connection:
                request = f"GET / HTTP/1.1\r\nHost: {site.host}\r\n{header}\r\n\r\n"
                assert await status_of(connection, request) == status
        assert len(site.seen) == 1


async def test_an_https_url_without_a_tunnel_is_verified_all_the_same(egress, site):
    egress.secret("API", "over verified tls", site)
    async with egress.connect() as connection:
        request = (
            f"GET {site.url}/ HTTP/1.0\r\n{egress.authorization}\r\nK: {{{{secret:API}}}}\r\n\r\n"
        )
        assert await status_of(connection, request) == 200
        assert (await connection[0].read()).endswith(b"\r\n\r\nhello")
    assert site.seen[0].headers["K"] == "over verified tls"


async def test_the_proxy_has_no_pages_of_its_own(egress):
    async with egress.connect() as connection:
        request = f"GET / HTTP/1.1\r\nHost: onboarding.test\r\n{egress.authorization}\r\n\r\n"
        assert await status_of(connection, request) == 403


async def test_a_chunked_upload_that_expects_leave_to_continue(egress, site):
    async with egress.connect(site.host, "localhost") as (reader, writer):
        head = "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
        assert await status_of((reader, writer), head) == 100
        await reader.readline()
        assert await status_of((reader, writer), "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n") == 200
    assert (site.seen[0].body, site.seen[0].headers["Content-Length"]) == (b"abc", "3")


@pytest.mark.parametrize("tunnel", [False, True])
async def test_a_header_that_never_ends_is_cut_off(egress, site, tunnel):
    sent_bytes = 0
    async with egress.connect(*((site.host, "localhost") if tunnel else ())) as (_, writer):
        writer.write(b"GET / HTTP/1.1\r\nX: ")
        with suppress(ConnectionError):
            while sent_bytes < 2**27:
                writer.write(b"a" * 2**16)
                await writer.drain()
                await asyncio.sleep(0)
                sent_bytes += 2**16
    assert sent_bytes < 2**25
    assert (await egress.fetch(site.url)).is_success
