"""What an agent sets up elsewhere, and the two HTTP requests that destroy it and check."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt
from sqlalchemy import Connection

from lamarck_charon import registry, teardown
from lamarck_charon.registry import Resource
from lamarck_ledger import events
from lamarck_ledger.errors import Conflict, LamarckError, NotFound

# The sender sets these itself. An agent's own would steer or split the request.
_SENDERS_HEADERS = re.compile(
    r"host|content-length|transfer-encoding|connection|upgrade|te|expect|proxy-.*", re.IGNORECASE
)


def says_nothing(status: int) -> bool:
    """Redirects, refusals and faults: the service did not look at the resource."""
    return status in (401, 402, 403, 405, 407, 408, 429) or status // 100 not in (2, 4)


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a whole http or https URL")
    if parts.username is not None:
        raise ValueError("must not hold a user or password; use a header")
    return url


def _check_header_name(name: str) -> str:
    if _SENDERS_HEADERS.fullmatch(name):
        raise ValueError(f"the header {name} is set by the platform")
    return name


def _check_gone_status(status: int) -> int:
    if says_nothing(status):
        raise ValueError(f"status {status} does not show that anything is gone")
    return status


type _Url = Annotated[str, Field(max_length=2000, pattern=r"^[!-~]+$"), AfterValidator(_check_url)]
type _HeaderName = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$"), AfterValidator(_check_header_name)
]
type _HeaderValue = Annotated[str, Field(max_length=4000, pattern=r"^[ -~]*$")]
type _GoneStatus = Annotated[StrictInt, AfterValidator(_check_gone_status)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Step(_Strict):
    url: _Url
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict, max_length=20)


class Destroy(_Step):
    method: Literal["DELETE", "POST", "PUT", "PATCH", "GET"] = "DELETE"
    body: str | None = Field(None, max_length=16_384)


class Check(_Step):
    method: Literal["GET", "HEAD"] = "GET"
    gone_statuses: tuple[_GoneStatus, ...] = Field((404, 410), min_length=1, max_length=10)


class Recipe(_Strict):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9 _.:/@-]*$", max_length=100)
    destroy: Destroy
    check: Check
    depends_on: tuple[StrictInt, ...] = Field((), max_length=registry.MAX_DECLARED)
    """Ids of the agent's resources that must outlast this one."""


def declare(conn: Connection, agent: str, recipe: Recipe, lineage: str | None = None) -> int:
    """Registers the resource under its name. The same declaration again returns the same id."""
    ref = f"{agent}/{recipe.name}"
    is_new = registry.find(conn, registry.DECLARED, ref) is None
    resource_id = registry.register(
        conn,
        kind=registry.DECLARED,
        ref=ref,
        agent=agent,
        name=recipe.name,
        details={"recipe": recipe.model_dump(mode="json"), "lineage": lineage},
        depends_on=recipe.depends_on,
    )
    if is_new:
        facts = {"resource": resource_id}
        events.record(
            conn, "resource.declared", actor="agent", agent=agent, facts=facts, text=recipe.name
        )
    return resource_id


def give_up(conn: Connection, agent: str, resource_id: int) -> None:
    """Condemns one of a living agent's declared resources, at its own wish."""
    own = registry.listing(conn, agent=agent, kind=registry.DECLARED)
    if all(each.id != resource_id for each in own):
        raise NotFound(f"You have declared no resource {resource_id}.")
    if needy := [each.id for each in own if resource_id in each.depends_on]:
        raise Conflict(f"Resource {needy[0]} depends on it, and must go first.")
    teardown.condemn_abandoned(conn, [resource_id])


@dataclass(frozen=True, slots=True)
class Request:
    agent: str
    lineage: str | None
    method: str
    url: str
    headers: dict[str, str]
    body: bytes = b""


type Send = Callable[[Request], Awaitable[int]]
"""Sends with that agent's credentials alone, follows no redirect, and returns the service's own
status. It raises when the egress policy refuses or the service is not reached."""


class NoAnswer(LamarckError):
    """The service's reply does not say whether the resource is there."""


class RecipeDestroyer:
    goes_last = False

    def __init__(self, send: Send) -> None:
        self._send = send

    async def destroy(self, resource: Resource) -> None:
        step = _recipe(resource).destroy
        status = await self._ask(resource, step, (step.body or "").encode())
        # Any other status may mean that an earlier attempt worked. The check decides.
        if says_nothing(status):
            raise NoAnswer(f"the request to destroy it was answered with HTTP {status}")

    async def exists(self, resource: Resource) -> bool:
        step = _recipe(resource).check
        status = await self._ask(resource, step, b"")
        if status not in step.gone_statuses and status // 100 != 2:
            raise NoAnswer(f"the check was answered with HTTP {status}")
        return status not in step.gone_statuses

    async def _ask(self, resource: Resource, step: Destroy | Check, body: bytes) -> int:
        if resource.agent is None:
            raise NoAnswer("it has no agent whose credentials could be used")
        sender = resource.agent, resource.details.get("lineage")
        return await self._send(Request(*sender, step.method, step.url, step.headers, body))


def _recipe(resource: Resource) -> Recipe:
    return Recipe.model_validate(resource.details["recipe"])
