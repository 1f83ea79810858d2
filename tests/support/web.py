"""Web servers on loopback, and a real egress proxy in front of them.

`Site` records what it is sent. `async with open_egress(folder) as egress` is the proxy with its
own database, settings that a test may change, and a resolver that knows only `egress.names`.
"""

import asyncio
import base64
import socket
import ssl
import tempfile
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import httpx
from aiohttp import web
from multidict import CIMultiDictProxy

from lamarck_gateway import permits
from lamarck_gateway.egress.authority import certify, open_authority
from lamarck_gateway.egress.proxy import EgressProxy
from lamarck_gateway.egress.rules import EgressRules
from lamarck_gateway.egress.settings import EgressSettings
from lamarck_gateway.gatekeeper import Gatekeeper
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_gateway.secrets.vault import Vault
from lamarck_gateway.stop import StopMarker
from lamarck_ledger import events
from lamarck_ledger.db import Database

PROVIDER_KEY = "provider/key+for tests=7c1f0a"


@cache
def site_authority():
    """Signs the certificate of every `Site`. Its `certificate_pem()` is for egress.ca_file."""
    with tempfile.TemporaryDirectory() as folder:
        return open_authority(Path(folder) / "ca.pem")


def server_context(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(certify(site_authority(), name).private_pem())
        file.flush()
        context.load_cert_chain(file.name)
    return context


async def until(condition, timeout_seconds=30):
    async with asyncio.timeout(timeout_seconds):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


@dataclass(frozen=True)
class Seen:
    method: str
    path: str
    headers: CIMultiDictProxy
    body: bytes
    peer: tuple


class Site:
    """Answers "hello", or as `handler(request)` says. `connections` counts bare connects too."""

    def __init__(
        self, handler=None, *, tls=True, name="localhost", certified_as=None, at=("127.0.0.1", 0)
    ):
        self._at = at
        self.handler = handler
        self.name = name
        self.seen = []
        self.connections = 0
        self._context = server_context(certified_as or name) if tls else None

    async def __aenter__(self):
        self._http = web.Server(self._handle, handler_cancellation=True)
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(self._accept, *self._at, ssl=self._context)
        self.port = self._server.sockets[0].getsockname()[1]
        self.host = f"{self.name}:{self.port}"
        self.url = f"{'https' if self._context else 'http'}://{self.host}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for connection in self._http.connections:
            if connection.transport:
                connection.transport.abort()
        await self._http.shutdown(0.1)

    def _accept(self):
        self.connections += 1
        return self._http()

    async def _handle(self, request):
        body = await request.content.read()
        peer = request.transport.get_extra_info("peername")
        self.seen.append(Seen(request.method, request.raw_path, request.headers, body, peer))
        return await self.handler(request) if self.handler else web.Response(text="hello")


@asynccontextmanager
async def raw_site(egress, answer):
    """An allowed https host that writes the bytes `answer(request's head)` and hangs up."""

    async def serve(reader, writer):
        writer.write(answer(await reader.readuntil(b"\r\n\r\n")))
        writer.close()

    context = server_context("localhost")
    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context) as server:
        host = f"localhost:{server.sockets[0].getsockname()[1]}"
        site = SimpleNamespace(host=host, url=f"https://{host}")
        egress.allow(site)
        yield site


class Egress:
    def __init__(self, folder, **options):
        self.folder = folder
        self.db = Database(f"sqlite:///{folder}/egress.db", folder / "keys")
        self.db.create_all()
        self.stop = StopMarker(folder / "stop")
        self.vault = Vault(folder / "vault.key")
        (folder / "sites.pem").write_bytes(site_authority().certificate_pem())
        self._numbers = count()
        gatekeeper = Gatekeeper(self.db, self.stop)
        self.proxy = EgressProxy(
            *(self.db, gatekeeper, self.vault, self._rules, lambda: self._redactor, folder),
            resolver=self._resolve,
            **options,
        )
        self.reset()

    def reset(self):
        """Back to no hosts and no secrets, with a new agent and a new run."""
        self.stop.release()
        self.settings = EgressSettings(ca_file="sites.pem")
        self.model_urls, self.listeners, self.names, self.looked_up = [], [], {}, []
        self.before_rules = None
        for binding in self.db.read_sync(self.vault.listing):
            self.db.write_sync(self.vault.remove, binding.name)
        self._redactor = Redactor([PROVIDER_KEY])
        self.agent = f"agent-{next(self._numbers)}"
        issued = self.issue()
        self.token, self.permit = issued.token, issued.permit

    def issue(self, **changes):
        terms = {
            "run": f"run-{next(self._numbers)}",
            "payer": "treasury",
            "agent": self.agent,
            "lineage": "founder",
            "cap": None,
            "endpoints": list(permits.Endpoint),
            "expires_at": time.time() + 3600,
        }
        return self.db.write_sync(permits.issue, **terms | changes)

    def set(self, **changes):
        self.settings = EgressSettings(**self.settings.model_dump() | changes)

    def allow(self, *sites):
        hosts = [site.host for site in sites]
        self.set(allow=[*self.settings.allow, *hosts], private=[*self.settings.private, *hosts])

    def secret(self, name, value, *sites, agents=None):
        self.db.write_sync(self.vault.put, name, value, [site.host for site in sites], agents)
        self._redactor = Redactor([PROVIDER_KEY, *self.db.read_sync(self.vault.values)])

    def events(self, kind, run=None):
        return self.db.read_sync(
            events.after, 0, limit=1000, kinds=[kind], run=run or self.permit.run
        )

    def trust(self):
        return ssl.create_default_context(cadata=self.proxy.ca_pem().decode())

    async def url(self, token=None):
        host, port = await self.proxy.address()
        return f"http://lamarck:{token or self.token}@{host}:{port}"

    @asynccontextmanager
    async def client(self, token=None, **options):
        proxy = await self.url(token)
        async with httpx.AsyncClient(
            proxy=proxy, verify=self.trust(), trust_env=False, timeout=60, **options
        ) as client:
            yield client

    async def fetch(self, url, method="GET", *, token=None, **options):
        """The reply. A refused tunnel becomes one too, with its status line as the text."""
        async with self.client(token) as client:
            try:
                return await client.request(method, url, **options)
            except httpx.ProxyError as error:
                return httpx.Response(int(str(error)[:3]), text=str(error))

    @property
    def authorization(self):
        return f"Proxy-Authorization: Basic {base64.b64encode(f':{self.token}'.encode()).decode()}"

    @asynccontextmanager
    async def connect(self, tunnel_to=None, server_name=None):
        """A bare connection to the proxy; if asked, with a tunnel, and TLS inside that."""
        reader, writer = await asyncio.open_connection(*await self.proxy.address())
        try:
            if tunnel_to:
                writer.write(
                    f"CONNECT {tunnel_to} HTTP/1.1\r\n{self.authorization}\r\n\r\n".encode()
                )
                assert b" 200 " in await reader.readuntil(b"\r\n\r\n")
            if server_name:
                trust = self.trust()
                trust.check_hostname = False
                await writer.start_tls(trust, server_hostname=server_name)
            yield reader, writer
        finally:
            writer.transport.abort()

    async def _rules(self):
        if self.before_rules:
            await self.before_rules()
        return EgressRules(self.settings, self.model_urls, self.listeners, self.folder)

    async def _resolve(self, host):
        self.looked_up.append(host)
        if host not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "unknown to the fake resolver")
        return self.names[host]


@asynccontextmanager
async def open_egress(folder, **options):
    egress = Egress(folder, **options)
    try:
        yield egress
    finally:
        await egress.proxy.close()
        egress.db.close()
