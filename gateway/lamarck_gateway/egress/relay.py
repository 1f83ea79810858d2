"""The credential relay: swapping `{{secret:NAME}}` for its value. Pure functions."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.wire import Headers
from lamarck_gateway.secrets.vault import Secret

MAX_PLACEHOLDERS = 16

_PLACEHOLDER = re.compile(r"\{\{\s{0,4}secret:([^{}]{0,100})\}\}")
# Hosts store, publish or reshape these, which would put a secret beyond the reach of scrubbing.
_NO_CREDENTIAL = re.compile(
    r"accept.*|content-.*|if-.*|.*-meta-.*|cache-control|from|origin|range|referer|user-agent"
)
# These could make a host return a secret in pieces, or in an encoding that hides it.
_RESHAPING = ("accept-charset", "accept-encoding", "if-range", "range", "request-range")


@dataclass(frozen=True, slots=True)
class Relayed:
    headers: Headers = field(repr=False)
    used: tuple[str, ...]
    scrub: tuple[str, ...] = field(repr=False)
    """What must not come back in the reply."""


def relay(headers: Headers, bound: Sequence[Secret], agent: str | None, *, tls: bool) -> Relayed:
    """`bound` is every secret bound to the host: it may echo one that it was sent earlier."""
    usable = {each.binding.name: each.value for each in bound if each.binding.serves(agent)}
    scrub = [secret.value for secret in bound]
    used: list[str] = []
    swapped = []
    for key, value in headers:
        basic = _basic_credentials(key, value)
        if names := [name.strip() for name in _PLACEHOLDER.findall(basic or value)]:
            used += names
            _check(key, used, usable, tls=tls)
            value = _PLACEHOLDER.sub(
                lambda match: usable[match[1].strip()].encode().decode("latin-1"), basic or value
            )
            if basic:
                scrub.append(base64.b64encode(value.encode("latin-1")).decode())
                value = f"Basic {scrub[-1]}"
        if not (bound and key.lower() in _RESHAPING):
            swapped.append((key, value))
    if bound:
        swapped.append(("Accept-Encoding", "identity"))
    return Relayed(tuple(swapped), tuple(dict.fromkeys(used)), tuple(scrub))


def _check(header: str, names: Sequence[str], usable: dict[str, str], *, tls: bool) -> None:
    if not tls:
        problem = "Secrets are only sent over https."
    elif _NO_CREDENTIAL.fullmatch(header.lower()):
        problem = "A secret goes in a header for credentials, such as Authorization."
    elif len(names) > MAX_PLACEHOLDERS:
        problem = f"A request may hold at most {MAX_PLACEHOLDERS} secrets."
    elif not usable.keys() >= set(names):
        problem = (
            "No secret of that name is bound to this host and this agent. "
            f"Secrets that you may use here: {', '.join(usable) or 'none'}."
        )
    else:
        return
    raise Refused(Reason.SECRET, problem)


def _basic_credentials(key: str, value: str) -> str | None:
    scheme, _, encoded = value.partition(" ")
    if key.lower() != "authorization" or scheme.lower() != "basic":
        return None
    try:
        return base64.b64decode(encoded.strip(), validate=True).decode("latin-1")
    except ValueError:
        return None
