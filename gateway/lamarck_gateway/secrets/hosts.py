"""Host names in one spelling, and the patterns with which owners name them."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass

type Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_MAX_NAME_CHARACTERS = 253
# The last label starts with a letter: resolvers read names such as 0x7f.1 as addresses.
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}")
_AUTHORITY = re.compile(r"(\[[^\]]*:[^\]]*\]|[^:\[\]]+)(?::([0-9]{1,5}))?")


def as_address(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def canonical_host(host: str) -> str:
    """Lower case, ASCII, without brackets or a final dot. Raises ValueError if it is no host."""
    address = as_address(host.removeprefix("[").removesuffix("]"))
    if address is not None and "%" not in host:
        return str(address)
    if len(host) <= _MAX_NAME_CHARACTERS:
        with suppress(UnicodeError):
            name = host.encode("idna").decode().lower().removesuffix(".")
            if _NAME.fullmatch(name):
                return name
    raise ValueError("is not a host name or an IP address")


def split_authority(text: str) -> tuple[str, int | None]:
    """The host, as written, and the port of HOST or HOST:PORT."""
    match = _AUTHORITY.fullmatch(text)
    if match is None or (match[2] and not 0 < int(match[2]) < 2**16):
        raise ValueError("is not HOST or HOST:PORT")
    return match[1], int(match[2]) if match[2] else None


def authority(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


@dataclass(frozen=True, slots=True)
class HostPattern:
    """`example.com`, `*.example.com` (every name below it) or `*`, with or without a port."""

    host: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        try:
            host, port = split_authority(text.strip())
            if host.startswith("*.") and as_address(host[2:]) is None:
                return cls("*." + canonical_host(host[2:]), port)
            return cls(host if host == "*" else canonical_host(host), port)
        except ValueError:
            raise ValueError(
                f"{text[:100]!r} is not a host. Write it as example.com, *.example.com, "
                "localhost:8443 or [::1]:8443, without a scheme or a path."
            ) from None

    def names(self, host: str) -> bool:
        """Whether this covers a canonical host, ports aside."""
        if self.host.startswith("*"):
            return host.endswith(self.host[1:])
        return host == self.host

    def __str__(self) -> str:
        return authority(self.host, self.port)
