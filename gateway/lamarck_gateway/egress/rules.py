"""Which requests the owner's settings allow, judged by name. Pure functions."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lamarck_gateway.egress.providers import is_provider
from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.settings import EgressSettings, Rule
from lamarck_gateway.secrets.hosts import HostPattern, authority, canonical_host

_WEB_PORTS = (80, 443)
# Servers differ in how they read these, so no path rule can vouch for them.
_AMBIGUOUS_PATH = re.compile(r"/\.\.[\s.]*(?:[/;?#]|$)|[\\\x00-\x1f\ufffd]|%(?:2[5eEfF]|5[cC])")
_OVERRIDES = frozenset(
    (
        "x-http-method",
        "x-http-method-override",
        "x-method-override",
        "x-original-url",
        "x-rewrite-url",
    )
)


@dataclass(frozen=True, slots=True)
class Target:
    """A canonical host and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        return authority(self.host, self.port)

    @property
    def on_web_port(self) -> bool:
        return self.port in _WEB_PORTS

    def matches(self, pattern: str) -> bool:
        parsed = HostPattern.parse(pattern)
        on_port = self.on_web_port if parsed.port is None else self.port == parsed.port
        return on_port and parsed.names(self.host)


@dataclass(frozen=True, slots=True)
class EgressRules:
    """What the proxy needs to know of the colony. It is asked for anew for every request."""

    settings: EgressSettings
    model_urls: Collection[str]
    """The base URL of every configured model."""
    listeners: Collection[tuple[str, int]]
    """The host and port of everything that the platform serves."""
    folder: Path = Path()
    """Where a relative `ca_file` is looked for."""

    def models(self) -> list[Target]:
        return [_target(*host_and_port(url)) for url in self.model_urls]

    def platform(self) -> list[Target]:
        return [_target(host or "0.0.0.0", port) for host, port in self.listeners]


def host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def refuse_provider(target: Target) -> Refused:
    return Refused(
        Reason.PROVIDER,
        f"{target} serves models, and no setting opens it. Call models at $OPENAI_BASE_URL or "
        "$ANTHROPIC_BASE_URL.",
    )


def refuse_platform(target: Target) -> Refused:
    return Refused(
        Reason.PLATFORM,
        f"{target} belongs to the platform, and no setting opens it. Call $LAMARCK_API directly.",
    )


def rules_for_host(rules: EgressRules, lineage: str | None, target: Target) -> list[Rule]:
    """The rules that name the target. Raises Refused if there are none or it is out of bounds."""
    if is_provider(target.host) or target in rules.models():
        raise refuse_provider(target)
    if target in rules.platform():
        raise refuse_platform(target)
    own = rules.settings.lineages.get(lineage or "")
    entries = (*rules.settings.allow, *(own.allow if own else ()))
    found = [
        entry if isinstance(entry, Rule) else Rule(host=entry)
        for entry in entries
        if target.matches(entry.host if isinstance(entry, Rule) else entry)
    ]
    if not found:
        raise _not_allowed(f"{target} is not an allowed host", target)
    return found


def rule_for_request(
    candidates: Collection[Rule], target: Target, method: str, path: str, headers: Collection[str]
) -> Rule:
    """The first rule that allows the request. `headers` are names, in lower case."""
    for rule in candidates:
        if rule.methods is None and rule.paths is None:
            return rule
        if (
            _OVERRIDES.isdisjoint(headers)
            and (rule.methods is None or method in rule.methods)
            and (rule.paths is None or any(_is_below(path, prefix) for prefix in rule.paths))
        ):
            return rule
    raise _not_allowed(f"{target} is allowed, but not for this method and path", target)


def _is_below(path: str, prefix: str) -> bool:
    path = path.partition("?")[0]
    if _AMBIGUOUS_PATH.search(unquote(path)):
        return False
    return path == prefix or path.startswith(prefix.removesuffix("/") + "/")


def _not_allowed(problem: str, target: Target) -> Refused:
    host = authority(target.host, None if target.on_web_port else target.port)
    return Refused(
        Reason.NOT_ALLOWED,
        f"{problem}. To ask the owner for it: POST $LAMARCK_API/hosts with "
        f'{{"host": "{host}", "reason": "..."}}',
    )


def _target(host: str, port: int) -> Target:
    try:
        return Target(canonical_host(host), port)
    except ValueError:
        # No request can name it so, but the resolver may still make an address of it.
        return Target(host, port)
