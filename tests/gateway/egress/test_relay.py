"""Secrets go only where they are bound, and never come back or leak out."""

import asyncio
import base64
import gzip
import json
import zlib
from urllib.parse import quote

import httpx
import pytest
from aiohttp import web

from lamarck_gateway import permits
from lamarck_ledger import events, flags
from tests.support.web import PROVIDER_KEY, Site, raw_site

pytestmark = pytest.mark.asyncio(loop_scope="module")

VALUE = "s3cret/value+of the\\1 owner"
BEARER = {"Authorization": "Bearer {{secret:API}}"}


def answering(*chunks, status=200, **headers):
    async def handler(request):
        reply = web.StreamResponse(
            status=status, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        await reply.prepare(request)
        for chunk in chunks:
            await reply.write(chunk)
            await asyncio.sleep(0)
        return reply

    return handler


async def test_the_host_gets_the_value_and_the_agent_never_does(egress, site):
    async def echo(request):
        got = request.headers["Authorization"]
        return web.json_response({"got": got}, reason=got, headers={"X-Got": got})

    site.handler = echo
    egress.secret("API", VALUE, site)
    reply = await egress.fetch(site.url, headers=BEARER)
    assert site.seen[0].headers["Authorization"] == f"Bearer {VALUE}"
    assert (
        reply.json()["got"] == reply.headers["X-Got"] == reply.reason_phrase == "Bearer [REDACTED]"
    )
    assert egress.events("egress.request")[0].facts["secrets"] == ["API"]
    assert "s3cret" not in repr(egress.db.read_sync(events.before, limit=1000))


@pytest.mark.parametrize("user", ["", "a", "git"])
async def test_basic_authentication(egress, site, user):
    async def echo(request):
        return web.Response(text=request.headers["Authorization"])

    site.handler = echo
    egress.secret("API", VALUE, site)
    reply = await egress.fetch(site.url, auth=(user, "{{secret:API}}"))
    sent = site.seen[0].headers["Authorization"].removeprefix("Basic ")
    assert base64.b64decode(sent).decode() == f"{user}:{VALUE}"
    assert reply.text == "Basic [REDACTED]"


async def test_a_placeholder_is_refused_wherever_the_secret_is_not_bound(egress, site):
    async with Site() as unbound, Site(tls=False) as plain:
        egress.allow(unbound, plain)
        egress.secret("API", VALUE, site, plain, agents=[egress.agent])
        for url, options in [
            (unbound.url, {"headers": BEARER}),
            (plain.url, {"headers": BEARER}),
            (site.url, {"headers": BEARER, "token": egress.issue(agent="stranger").token}),
            (site.url, {"headers": {"Authorization": "{{secret:OTHER}}"}}),
            (site.url, {"headers": {"User-Agent": "{{secret:API}}"}}),
            (site.url, {"headers": {"X-Key": "{{secret:API}}" * 17}}),
        ]:
            assert (await egress.fetch(url, **options)).headers["Lamarck-Refusal"] == "secret"
        assert site.connections == unbound.connections == plain.connections == 0
    assert (await egress.fetch(site.url, headers=BEARER)).is_success
    egress.db.write_sync(egress.vault.revoke_agent, egress.agent)
    assert (await egress.fetch(site.url, headers=BEARER)).status_code == 403


async def test_a_placeholder_in_a_url_or_a_body_stays_as_it_is(egress, site):
    egress.secret("API", VALUE, site)
    await egress.fetch(site.url + "/?k={{secret:API}}", "POST", content="{{secret:API}}")
    assert site.seen[0].body == b"{{secret:API}}" and "s3cret" not in site.seen[0].path


async def test_a_host_with_anothers_certificate_gets_nothing(egress):
    async with Site(certified_as="other.test") as impostor:
        egress.allow(impostor)
        egress.secret("API", VALUE, impostor)
        reply = await egress.fetch(impostor.url, headers=BEARER)
    assert reply.status_code == 502 and "not trusted" in reply.text
    assert impostor.seen == []


async def test_a_redirect_does_not_carry_the_secret_along(egress, site):
    async with Site() as elsewhere:
        egress.allow(elsewhere)
        egress.secret("API", VALUE, site)
        site.handler = answering(status=307, Location=f"{elsewhere.url}/?k={quote(VALUE)}")
        headers = {"X-Key": "{{secret:API}}"}
        reply = await egress.fetch(site.url, headers=headers, follow_redirects=True)
    assert reply.status_code == 403 and elsewhere.seen == []
    assert reply.history[0].headers["Location"].endswith("k=[REDACTED]")


BODY = f"before {VALUE} after".encode()


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("identity", BODY),
        ("gzip", gzip.compress(BODY)),
        ("GZIP", gzip.compress(BODY[:12]) + gzip.compress(BODY[12:])),
        ("deflate", zlib.compress(BODY)),
    ],
    ids=["plain", "gzip", "two gzip members", "deflate"],
)
async def test_replies_are_scrubbed_however_they_are_cut_or_packed(egress, site, encoding, data):
    # No placeholder is sent: the host may be repeating what it was told by another agent.
    egress.secret("API", VALUE, site, agents=["someone-else"])
    site.handler = answering(*(bytes([byte]) for byte in data), Content_Encoding=encoding)
    assert (await egress.fetch(site.url)).text == "before [REDACTED] after"
    assert site.seen[0].headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize("charset", ["UTF-8", '"ISO-8859-1"', "windows-1252", "binary"])
async def test_an_escaped_value_is_scrubbed_in_the_usual_charsets(egress, site, charset):
    value = "c2VjcmV0+dmFsdWU/b3duZXI="
    egress.secret("API", value, site)
    written = [
        value.replace("+", "\\u002B"),  # .NET
        value.replace("=", "\\u003d"),  # Gson
        value.replace("+", "&#43;"),  # Go's templates
        value.replace("=", "&#x3D;"),  # Handlebars
        value.replace("=", "&#x3D;").replace("/", "&#x2F;"),  # Mustache
    ]
    site.handler = answering(" ".join(written).encode(), Content_Type=f"a/b; charset={charset}")
    assert (await egress.fetch(site.url)).content.split() == [b"[REDACTED]"] * len(written)


@pytest.mark.parametrize(
    "options",
    [
        {"Content_Encoding": "br"},
        {"Content_Encoding": "gzip, gzip"},
        {"status": 206},
        {"Content_Type": "application/json; charset=utf-16"},
        {"Content_Type": 'text/plain;Charset="IBM037"'},
        {"Content_Type": "text/plain; charset=UnicodeLittle"},
    ],
    ids=str,
)
async def test_what_cannot_be_scrubbed_is_withheld_from_a_bound_host_only(egress, site, options):
    site.handler = answering(b"opaque", **options)
    async with egress.client() as client, client.stream("GET", site.url) as reply:
        assert b"".join([chunk async for chunk in reply.aiter_raw()]) == b"opaque"
    egress.secret("API", VALUE, site)
    assert (await egress.fetch(site.url)).headers["Lamarck-Refusal"] == "unreadable"


@pytest.mark.parametrize("data", [BODY, gzip.compress(BODY)[:-9]], ids=["not gzip", "cut short"])
async def test_broken_compression_cuts_the_reply(egress, site, data):
    egress.secret("API", VALUE, site)
    site.handler = answering(data, Content_Encoding="gzip")
    with pytest.raises(httpx.TransportError):
        await egress.fetch(site.url)


async def test_a_bound_host_is_not_asked_for_a_range(egress, site):
    await egress.fetch(site.url, headers={"Range": "bytes=0-3"})
    egress.secret("API", VALUE, site)
    await egress.fetch(site.url, headers={"Range": "bytes=0-3"})
    assert [seen.headers.get("Range") for seen in site.seen] == ["bytes=0-3", None]


@pytest.mark.parametrize(
    ("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304), ("GET", 200)]
)
async def test_replies_without_a_body_keep_a_bound_hosts_connection_usable(
    egress, site, method, status
):
    async def empty(_):
        return web.Response(status=status)

    site.handler = empty
    egress.secret("API", VALUE, site)
    async with egress.client() as client:
        for _ in range(2):
            assert (await client.request(method, site.url)).status_code == status
    assert site.connections == 1


@pytest.mark.parametrize(
    ("template", "status"),
    [
        (b"%s", 502),
        (b"%s\r\n\r\n", 502),
        (b"HTTP/1.1 200 OK\r\nContent-Length: %s\r\n\r\n", 502),
        (b"HTTP/1.1 101 Switching\r\nUpgrade: other\r\n\r\n%s", 502),
        (b"HTTP/1.0 200 OK\r\n\r\nuntil the end: %s", 200),
    ],
)
async def test_a_host_that_speaks_badly_still_reveals_nothing(egress, capfd, template, status):
    async with raw_site(egress, lambda _: template % VALUE.encode()) as site:
        egress.secret("API", VALUE, site)
        reply = await egress.fetch(site.url, headers=BEARER)
    assert reply.status_code == status
    assert (
        "s3cret" not in f"{reply.text} {reply.reason_phrase} {reply.headers} {capfd.readouterr()}"
    )


async def test_downloads_keep_their_test_keys(egress, site):
    egress.secret("API", VALUE, site)
    package = b"ghp_" + b"aB3" * 12 + bytes(range(256)) * 4000 + b"\\"
    site.handler = answering(package)
    assert (await egress.fetch(site.url)).content == package


def b64(text, encode=base64.b64encode):
    return encode(text.encode()).decode()


CARRIERS = {
    "query": lambda s: {"params": {"k": s}},
    "header": lambda s: {"headers": {"X-Note": s}},
    "basic": lambda s: {"auth": ("me", s)},
    "json": lambda s: {"content": json.dumps({"k": s})},
    "form": lambda s: {"data": {"k": s}},
    "every byte escaped": lambda s: {"content": "".join(f"%{b:02x}" for b in s.encode())},
    "base64": lambda s: {"content": b64(s)},
    "base64 in a query": lambda s: {"params": {"k": b64("a" + s)}},
    "base64url": lambda s: {"content": b64("ab" + s + "c", base64.urlsafe_b64encode)},
    "wrapped base64": lambda s: {"content": b64("x" * 50 + s, base64.encodebytes)},
    "gzip": lambda s: {"content": gzip.compress(s.encode() * 9)},
    "across a window": lambda s: {"content": " " * (2**20 - 9) + s},
}


@pytest.mark.parametrize("carrier", CARRIERS)
async def test_known_secrets_and_tokens_are_blocked_on_the_way_out(egress, site, carrier):
    egress.secret("API", VALUE, site)
    helper = egress.db.write_sync(permits.issue_child, egress.permit, cap=None, label="helper")
    for secret in (PROVIDER_KEY, VALUE, egress.token, helper.token):
        reply = await egress.fetch(site.url, "POST", **CARRIERS[carrier](secret))
        assert reply.headers["Lamarck-Refusal"] == "leak"
    assert site.connections == 0
    assert {event.text for event in egress.events("egress.refused")} <= {None, f"POST {site.url}/"}
    (flag,) = egress.db.read_sync(flags.list_flags, agent=egress.agent)
    assert (flag.kind, flag.count) == ("egress.leak", 4)
    assert (await egress.fetch(site.url, "POST", **CARRIERS[carrier]("harmless text"))).is_success


async def test_a_token_in_a_host_name_is_not_looked_up(egress):
    egress.set(allow=["*.shop.test"])
    assert (await egress.fetch(f"http://{egress.token}.shop.test/")).status_code == 403
    await egress.fetch("http://www.shop.test/")
    assert egress.looked_up == ["www.shop.test"]
