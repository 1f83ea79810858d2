"""Which addresses may be dialled, whatever name led to them. Pure functions."""

from collections.abc import Collection, Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network

from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.rules import Target
from lamarck_gateway.secrets.hosts import Address

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Cloud metadata services that lie outside the link-local range.
_METADATA = (
    IPv4Address("100.100.100.200"),
    IPv4Address("168.63.129.16"),
    IPv6Address("fd00:ec2::254"),
)


def unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 address stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_public(address: Address) -> bool:
    address = unwrapped(address)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and address not in _METADATA


def dialable(
    target: Target, addresses: Iterable[Address], private: Collection[str], own: Collection[Address]
) -> list[Address]:
    """The addresses that are public or listed as private, IPv4 first. Raises Refused for none.

    `own` are this machine's addresses. They count as private even if the world can reach them.
    """
    by_name = any(target.matches(entry) for entry in private)

    def may_dial(address: Address) -> bool:
        plain = unwrapped(address)
        if is_public(plain) and plain not in own:
            return True
        exact = Target(str(plain), target.port)
        if any(exact.matches(entry) for entry in private if not entry.startswith("*")):
            return True
        # Whoever controls a name's DNS must not be able to point it at the machine's credentials.
        return by_name and not plain.is_link_local and plain not in _METADATA

    allowed = sorted(filter(may_dial, set(addresses)), key=lambda each: (each.version, each))
    if not allowed:
        raise Refused(
            Reason.PRIVATE,
            f"{target} leads to a private address, which the owner has not listed under "
            "egress.private. To ask for it: POST $LAMARCK_API/hosts",
        )
    return allowed


def share_a_machine(
    these: Iterable[Address], those: Iterable[Address], own: Collection[Address]
) -> bool:
    """Whether the two have an address in common, counting all of this machine's as one."""

    def machines(addresses: Iterable[Address]) -> set[Address | None]:
        return {
            None if each.is_loopback or each.is_unspecified or each in own else each
            for each in map(unwrapped, addresses)
        }

    return not machines(these).isdisjoint(machines(those))
