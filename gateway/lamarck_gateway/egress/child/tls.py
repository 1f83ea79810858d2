"""TLS on both sides: a certificate to show the sandbox, and a verified connection to the host."""

import asyncio
import ssl
from datetime import UTC, datetime
from functools import lru_cache

import certifi
from OpenSSL import SSL

from lamarck_gateway.egress.authority import Identity, certify
from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.wire import Route

_CONNECT_SECONDS = 10
_ADDRESSES_TRIED = 4


class ClientContexts:
    def __init__(self, authority: Identity) -> None:
        self._authority = authority
        self._cached = lru_cache(256)(self._context)

    def accept(self, host: str) -> SSL.Connection:
        """Offers no HTTP/2, so a connection carries one request at a time."""
        connection = SSL.Connection(self._cached(host, datetime.now(UTC).toordinal()))
        connection.set_accept_state()
        return connection

    def _context(self, host: str, _day: int) -> SSL.Context:
        identity = certify(self._authority, host)
        context = SSL.Context(SSL.TLS_SERVER_METHOD)
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        context.use_certificate(identity.certificate)
        context.use_privatekey(identity.key)
        return context


async def dial(route: Route) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Connects to the addresses that were checked; the name is never resolved here."""
    trust = _trust(route.ca_file, route.ca_changed_at) if route.tls else None
    for address in route.addresses[:_ADDRESSES_TRIED]:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(
                    address, route.port, ssl=trust, server_hostname=route.host if trust else None
                )
        except ssl.SSLCertVerificationError as error:
            raise Refused(
                Reason.UNREACHABLE,
                f"The certificate of {route.host} is not trusted: {error.verify_message}. "
                "The owner can add an authority with egress.ca_file.",
            ) from error
        except ssl.SSLError as error:
            message = f"No TLS connection to {route.host} could be made: {error.reason}."
            raise Refused(Reason.UNREACHABLE, message) from error
        except OSError:
            continue
    raise Refused(Reason.UNREACHABLE, f"{route.host} does not answer on port {route.port}.")


@lru_cache(4)
def _trust(ca_file: str | None, _changed_at: float | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["http/1.1"])
    context.load_verify_locations(certifi.where())
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            message = "The owner's egress.ca_file holds no certificate in PEM form."
            raise Refused(Reason.UNDECIDED, message) from error
    return context
