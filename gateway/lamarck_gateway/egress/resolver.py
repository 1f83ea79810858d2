"""From a name to the addresses that may be dialled for it."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import psutil

from lamarck_gateway.egress import addresses
from lamarck_gateway.egress.providers import is_provider
from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.rules import EgressRules, Target, refuse_platform, refuse_provider
from lamarck_gateway.secrets.hosts import Address, as_address

type Resolver = Callable[[str], Awaitable[Sequence[str]]]

_TIMEOUT_SECONDS = 10
# Slow look-ups must not use up the threads with which the gateway finds its providers.
_THREADS = ThreadPoolExecutor(16, thread_name_prefix="egress-dns")


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _THREADS, socket.getaddrinfo, host, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return [str(address[0]) for *_, address in found]


def fixed_addresses(host: str) -> list[Address]:
    """The addresses of a host that needs no look-up; else none."""
    if host == "localhost":
        return [ip_address("127.0.0.1"), ip_address("::1")]
    address = as_address(host)
    return [] if address is None else [address]


async def checked_addresses(target: Target, rules: EgressRules, resolver: Resolver) -> list[str]:
    """Resolves once; the caller dials these very addresses. Raises Refused."""
    own = _own_addresses()
    found = await _resolve(target.host, resolver)
    allowed = addresses.dialable(target, found, rules.settings.private, own)
    # On the public web unrelated sites share addresses, and names tell them apart.
    shared = target.on_web_port and all(addresses.is_public(a) and a not in own for a in allowed)
    for reserved, refuse in (
        (rules.models(), refuse_provider),
        (rules.platform(), refuse_platform),
    ):
        for other in reserved:
            if other.port != target.port or is_provider(other.host):
                continue
            if shared and not (fixed_addresses(other.host) or fixed_addresses(target.host)):
                continue
            if addresses.share_a_machine(allowed, await _resolve(other.host, resolver), own):
                raise refuse(target)
    return [str(address) for address in allowed]


async def _resolve(host: str, resolver: Resolver) -> list[Address]:
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            found = fixed_addresses(host) or [ip_address(each) for each in await resolver(host)]
    except OSError:
        found = []
    if not found:
        raise Refused(Reason.UNREACHABLE, f"The name {host} could not be resolved.")
    return found


def _own_addresses() -> set[Address]:
    return {
        ip_address(entry.address.partition("%")[0])
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    }
