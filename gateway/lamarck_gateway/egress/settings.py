"""The `egress` section of lamarck.yaml."""

import re
from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag

from lamarck_gateway.secrets.hosts import HostPattern
from lamarck_ledger.settings import Section


def _host(text: str) -> str:
    return str(HostPattern.parse(text))


def _method(text: str) -> str:
    if not re.fullmatch("[A-Za-z-]{1,20}", text):
        raise ValueError("must be an HTTP method such as GET")
    return text.upper()


def _path(text: str) -> str:
    prefix = text[:-1] if text.endswith("/*") else text
    if not re.fullmatch("/[!-~]*", prefix) or re.search("[*?#]", prefix):
        raise ValueError("must be the start of a path as it stands in a URL, such as /simple/")
    return prefix


Host = Annotated[str, AfterValidator(_host)]


class Rule(Section):
    host: Host = Field(description="A host, or *.domain; ports 80 and 443 unless one is given.")
    methods: tuple[Annotated[str, AfterValidator(_method)], ...] | None = Field(
        default=None, description="The only methods allowed. Unset: all."
    )
    paths: tuple[Annotated[str, AfterValidator(_path)], ...] | None = Field(
        default=None, description="The only paths allowed, each with all below it. Unset: all."
    )


Allowed = Annotated[
    Annotated[Host, Tag("host")] | Annotated[Rule, Tag("rule")],
    Discriminator(lambda entry: "rule" if isinstance(entry, dict | Rule) else "host"),
]


class LineageEgress(Section):
    allow: tuple[Allowed, ...] = Field(
        default=(), description="What this lineage may reach besides the colony's hosts."
    )


class EgressSettings(Section):
    allow: tuple[Allowed, ...] = Field(
        default=(), description="The hosts that agents may reach. Empty: none."
    )
    private: tuple[Host, ...] = Field(
        default=(), description="The only private addresses that may be dialled, if also allowed."
    )
    lineages: dict[str, LineageEgress] = Field(
        default={}, description="More hosts for single lineages, by the founder's name."
    )
    ca_file: str | None = Field(
        default=None, description="A PEM file of certificate authorities to trust as well."
    )
    requests_per_minute: int = Field(
        default=3000, gt=0, description="How many requests one agent may make in a minute."
    )
    max_requests_per_run: int = Field(
        default=10_000, gt=0, description="How many requests one episode or other run may make."
    )
    max_bytes_per_run: int = Field(
        default=2**32, gt=0, description="How much one run may send and receive in all."
    )
    max_request_bytes: int = Field(
        default=2**25, gt=0, le=2**30, description="The largest body that an agent may send."
    )
    max_connections_per_run: int = Field(
        default=128, gt=0, description="How many connections one run may hold open."
    )
