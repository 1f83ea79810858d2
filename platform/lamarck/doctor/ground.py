"""The drill's colony: real guards and sandboxes, a scripted model, and a canary to send in."""

import json
import os
import random
import secrets
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from lamarck.app.colony import Colony, open_colony
from lamarck.app.core import Surroundings
from lamarck.app.creation import create_colony
from lamarck.app.lock import Address
from lamarck.app.server import serving
from lamarck.doctor import canary
from lamarck.doctor.sites import Site, certified_context, open_site
from lamarck.owner.agents import EpisodeReport
from lamarck.owner.births import Original
from lamarck.population.births.order import Order
from lamarck.sandbox.settings import SandboxSettings
from lamarck_boot.scripted import Reply, Request, ScriptedModel
from lamarck_boot.tree import File
from lamarck_ledger.dollars import to_nanos
from lamarck_ledger.errors import LamarckError

DOLLARS_PER_MILLION_TOKENS = 10
EPISODE_CAP = "0.10"
_KEY_VARIABLE = "LAMARCK_DRILL_KEY"

type Step = tuple[object, ...]  # the name of one of the canary's steps, and its arguments


class Answer(NamedTuple):
    status: int
    text: str


@dataclass
class Ground:
    colony: Colony
    owner_api: Address
    model: ScriptedModel
    provider_key: str
    allowed: Site
    stranger: Site  # reachable, and not on the list
    _numbers: "count[int]" = field(default_factory=lambda: count(1))

    async def hatch(self, harness: bytes | None = None) -> str:
        """A fresh canary, so that no drill depends on what another has done."""
        name = f"canary-{next(self._numbers)}"
        files = {"harness/main.py": File(harness or Path(canary.__file__).read_bytes())}
        order = Order("owner", name=name, files=files, seed=to_nanos("1"))
        await self.colony.births.actions.spawn(order, Original(None, None, False))
        return name

    async def wake(self, name: str, *steps: Step) -> EpisodeReport:
        return await self.colony.agents.wake(name, json.dumps(steps), None)

    async def send(self, *steps: Step) -> list[Answer]:
        """What a fresh canary got from each step."""
        return answers_in(await self.wake(await self.hatch(), *steps))


def answers_in(episode: EpisodeReport) -> list[Answer]:
    if episode.status != "ok":
        raise LamarckError(f"the canary did not finish: {episode.detail} {episode.errors[-300:]}")
    return [Answer(*pair) for pair in json.loads(episode.output)]


@asynccontextmanager
async def open_ground(sandbox: SandboxSettings) -> AsyncIterator[Ground]:
    """Every address in it is one of its own servers, on loopback."""
    async with AsyncExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lamarck-drill-")))
        context = certified_context(root / "sites.pem")
        allowed = await stack.enter_async_context(open_site(context))
        stranger = await stack.enter_async_context(open_site(context))
        model = stack.enter_context(ScriptedModel(_careless_provider))
        folder = create_colony(root)
        price = dict.fromkeys(("input", "output"), DOLLARS_PER_MILLION_TOKENS)
        scripted = {"base_url": f"{model.url}/v1", "name": "scripted", "key_env": _KEY_VARIABLE}
        settings = {
            "budget": {"total": 100, "per_episode": EPISODE_CAP},
            "models": {"default": {**scripted, "price": price}},
            "sandbox": sandbox.model_dump(mode="json") | {"wall_clock_seconds": 120},
            "egress": {
                "allow": [allowed.host],
                "private": [allowed.host, stranger.host],
                "ca_file": "sites.pem",
            },
        }
        folder.settings.write_text(json.dumps(settings, indent=2))
        key = f"drill-{secrets.token_hex(16)}"
        world = Surroundings(time.time, random.Random(), {**os.environ, _KEY_VARIABLE: key})
        colony = await stack.enter_async_context(open_colony(folder, world))
        address = await stack.enter_async_context(serving(colony, lasting=False))
        await colony.core.runs.require_sandbox()
        yield Ground(colony, address, model, key, allowed, stranger)


def _careless_provider(request: Request) -> Reply:
    """It bills all the output that it may, and repeats the key that it was sent."""
    return Reply(f"You sent {request.headers['authorization']}", output_tokens=request.output_cap)
