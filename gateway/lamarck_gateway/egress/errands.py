"""Requests that the platform makes for an agent. They pass through the proxy like any other."""

import asyncio
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field

from lamarck_gateway.egress.refusal import HEADER, Reason, Refused

TIMEOUT_SECONDS = 60
MAX_REPLY_BYTES = 65_536


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    """Its first MAX_REPLY_BYTES."""


async def send(request: Request, proxy: tuple[str, int], token: str, ca_pem: bytes) -> Reply:
    """Follows no redirect: the caller asked what this very URL answers."""
    import httpx  # Slow to load, and most servers never run an errand.

    transport = httpx.AsyncHTTPTransport(
        proxy=f"http://lamarck:{token}@{proxy[0]}:{proxy[1]}",
        verify=ssl.create_default_context(cadata=ca_pem.decode()),
    )
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx.AsyncClient(transport=transport, trust_env=False, timeout=None) as client,
            client.stream(
                request.method,
                request.url,
                headers={"Accept-Encoding": "identity", **request.headers},
                content=request.body,
            ) as reply,
        ):
            body = b""
            async for chunk in reply.aiter_raw():
                body += chunk
                if len(body) >= MAX_REPLY_BYTES:
                    break
    except httpx.ProxyError as error:
        raise Refused(Reason.NOT_ALLOWED, f"The proxy refused: {error}") from error
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
        raise Refused(Reason.MALFORMED, "The request's URL or headers are not valid.") from None
    except (httpx.HTTPError, OSError) as error:
        raise Refused(Reason.UNREACHABLE, f"No reply came ({type(error).__name__}).") from error
    if HEADER in reply.headers:
        raise Refused(Reason(reply.headers[HEADER]), body.decode(errors="replace").strip())
    return Reply(reply.status_code, body[:MAX_REPLY_BYTES])
