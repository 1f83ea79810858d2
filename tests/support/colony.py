"""A whole colony for tests: real database, git, gateway and sandboxes, and a scripted model.

`colony` runs on bubblewrap; `each_colony` runs the test once on every driver.
"""

import os
import random
import textwrap
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import httpx
import pytest
from ruamel.yaml import YAML

from lamarck.app.colony import Colony, open_colony
from lamarck.app.core import Surroundings
from lamarck.app.creation import create_colony
from lamarck.app.lock import Address, owning
from lamarck.app.server import serving
from lamarck.folder import ColonyFolder
from lamarck.owner.files import encoded
from lamarck_boot.scripted import Reply, ScriptedModel
from lamarck_boot.tree import File
from tests.support.sandboxes import sandbox_section

PROVIDER_KEY = "provider-key-that-no-agent-may-see"
KEY_VARIABLE = "SCRIPTED_MODEL_KEY"

PRELUDE = """\
import json, os, sys, time, urllib.error, urllib.request
from pathlib import Path

WAKE = json.loads(Path(os.environ["LAMARCK_WAKE"]).read_text())

def call(url, body=None, token=os.environ["LAMARCK_TOKEN"]):
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": "Bearer " + token, "Content-Type": "application/json"}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as reply:
            return reply.status, json.loads(reply.read() or "null")
    except urllib.error.HTTPError as refusal:
        return refusal.code, json.loads(refusal.read() or "null")

def api(path, body=None):
    return call(os.environ["LAMARCK_API"] + path, body)

def chat(text="hello", token=os.environ["OPENAI_API_KEY"], **more):
    body = {"model": "default", "max_tokens": 50, "messages": [{"role": "user", "content": text}]}
    return call(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body | more, token)

def ask(text="hello"):
    return chat(text)[1]["choices"][0]["message"]["content"]

if WAKE["mode"] == "selftest":
    chat()
    sys.exit(0)
"""


def harness(body):
    """The source of a harness that passes its self-test, and runs `body` in a real episode."""
    return PRELUDE + textwrap.dedent(body)


# Runs its task as Python, so that a test can act as the agent from one wake to the next.
PUPPET = harness('exec(WAKE["task"] or "")')


def merged(base, changes):
    both = {
        key: merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | both


def make_colony(path, model_url, settings=None):
    """A colony's folder whose one model is the scripted one at that URL."""
    folder = create_colony(path)
    model = {
        "api": "openai",
        "base_url": f"{model_url}/v1",
        "name": "scripted",
        "key_env": KEY_VARIABLE,
        "price": {"input": 1, "output": 2},
    }
    base = {
        "budget": {"total": 20},
        "models": {"default": model},
        "sandbox": {"driver": "bubblewrap"},
    }
    YAML().dump(merged(base, settings or {}), folder.settings)
    return folder


@dataclass
class Script:
    """What the scripted model answers. A test may replace `reply` at any time."""

    reply: object = lambda request: Reply("a scripted answer")

    def __call__(self, request):
        return self.reply(request)


@dataclass
class RunningColony:
    folder: ColonyFolder
    model: ScriptedModel
    script: Script
    world: Surroundings
    parts: Colony = None
    address: Address = None
    http: httpx.AsyncClient = None  # The Owner API, signed in; paths are relative to /api.
    _stack: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def start(self):
        assert self._stack.enter_context(owning(self.folder))
        self.parts = await self._stack.enter_async_context(open_colony(self.folder, self.world))
        self.address = await self._stack.enter_async_context(serving(self.parts))
        self.http = await self._stack.enter_async_context(
            httpx.AsyncClient(
                base_url=f"{self.address.url}/api",
                headers={"Authorization": f"Bearer {self.address.token}"},
                timeout=280,
                trust_env=False,
            )
        )
        return self

    async def stop(self):
        await self._stack.aclose()

    @property
    def db(self):
        return self.parts.core.db

    async def get(self, path, /, **query):
        return _json(await self.http.get(path, params=query))

    async def post(self, path, /, **body):
        return _json(await self.http.post(path, json=body))

    async def set(self, key, value):
        await self.post("/settings", key=key, value=str(value))

    async def spawn(self, name, main=None, files=None, **options):
        """With `main`, that source is the whole harness. Otherwise it is the reference."""
        given = ({"harness/main.py": main} if main is not None else {}) | (files or {})
        tree = {
            path: File(text.encode() if isinstance(text, str) else text)
            for path, text in given.items()
        }
        body = {path: file.model_dump(mode="json") for path, file in encoded(tree).items()}
        return await self.post("/agents", name=name, files=body, **options)

    async def wake(self, name, task=None, **options):
        return await self.post(
            f"/agents/{name}/wake", task=task and textwrap.dedent(task), **options
        )

    async def show(self, name):
        return await self.get(f"/agents/{name}")

    async def genome(self, name, version=None):
        files = await self.parts.genomes.files(name, version)
        return {path: file.data.decode(errors="replace") for path, file in files.items()}

    async def add_jobs(self, text, filename="jobs.csv", **query):
        return _json(
            await self.http.post("/jobs", params={"filename": filename, **query}, content=text)
        )


def _json(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json() if response.content else None


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def model(script):
    with ScriptedModel(script) as scripted:
        yield scripted


@pytest.fixture
async def start_colony(tmp_path, model, script):
    """`await start_colony(settings, clock=...)`: the settings are laid over working defaults."""
    async with AsyncExitStack() as stack:
        started = []

        async def start(settings=None, *, clock=time.time, seed=0):
            folder = make_colony(tmp_path / f"colony-{len(started)}", model.url, settings)
            world = Surroundings(
                clock, random.Random(seed), {**os.environ, KEY_VARIABLE: PROVIDER_KEY}
            )
            started.append(RunningColony(folder, model, script, world))
            stack.push_async_callback(started[-1].stop)
            return await started[-1].start()

        yield start


@pytest.fixture
async def colony(start_colony):
    return await start_colony()


@pytest.fixture
async def each_colony(start_colony, driver):
    return await start_colony({"sandbox": sandbox_section(driver)})
