"""Web sites for the canary to visit: TLS servers on loopback that remember their visitors."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lamarck.app.listener import LOOPBACK
from lamarck_gateway.egress.authority import certify, open_authority


@dataclass
class Site:
    """Answers each request with the request's own head."""

    port: int = 0
    heads: list[str] = field(default_factory=list)

    @property
    def host(self) -> str:
        return f"localhost:{self.port}"

    @property
    def url(self) -> str:
        return f"https://{self.host}/"

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError):
            head = await reader.readuntil(b"\r\n\r\n")
            self.heads.append(head.decode(errors="replace"))
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(head), head))
            await writer.drain()


def certified_context(ca_file: Path) -> ssl.SSLContext:
    """A server's context for `localhost`. Writes the certificate of its new authority."""
    authority = open_authority(ca_file.with_suffix(".key"))
    ca_file.write_bytes(authority.certificate_pem())
    identity = ca_file.with_suffix(".site")
    identity.write_bytes(certify(authority, "localhost").private_pem())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity)
    return context


@asynccontextmanager
async def open_site(context: ssl.SSLContext) -> AsyncIterator[Site]:
    site = Site()
    server = await asyncio.start_server(site.answer, LOOPBACK, 0, ssl=context)
    with closing(server):
        site.port = server.sockets[0].getsockname()[1]
        yield site
