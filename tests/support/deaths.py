"""What the tests of death share: an outside service that an agent makes things on."""

import asyncio
import json
from decimal import Decimal

import pytest
from aiohttp import web

from lamarck_ledger.money.accounts import TREASURY, standing
from tests.support.colony import PUPPET
from tests.support.web import Site, site_authority

TOKEN = "bucket-token-of-ada-0123456789"
DIARY = "words-that-must-not-outlive-their-agent"
# The diary is put together in the sandbox, since a task is the owner's text and is kept.
KEEP_SECRETS = f"""
diary = "-".join({DIARY.split("-")})
Path("workspace/.private").mkdir(parents=True, exist_ok=True)
Path("workspace/.private/diary").write_text(diary)
Path("/scratch/big").write_text(diary)
Path("MEMORY.md").write_text("what it learnt")
ask(diary)
api("/appeal", {{"plea": diary}})
print(diary)
"""


class Buckets:
    """Like many real services, it tells a stranger that nothing exists."""

    def __init__(self):
        self.names, self.deleted, self.broken = set(), [], False
        self.answering = asyncio.Event()
        self.answering.set()
        self.site = Site(self._answer)

    async def _answer(self, request):
        await self.answering.wait()
        name = request.path[1:]
        if self.broken:
            return web.Response(status=500)
        if request.headers.get("Authorization") != TOKEN or name not in self.names:
            return web.Response(status=404)
        if request.method == "DELETE":
            self.names.remove(name)
            self.deleted.append(name)
        return web.Response()

    def recipe(self, name, **more):
        step = {"url": f"{self.site.url}/{name}", "headers": {"Authorization": "{{secret:KEY}}"}}
        return {"name": name, "destroy": step, "check": step, **more}

    async def lend_key(self, colony, agent):
        body = {"value": TOKEN, "hosts": [self.site.host], "agents": [agent]}
        assert (await colony.http.put("/secrets/KEY", json=body)).is_success

    async def make(self, colony, agent, name, **more):
        status, reply = await agent_calls(colony, agent, "/resources", self.recipe(name, **more))
        assert status == 201, reply
        self.names.add(name)
        return reply["id"]


async def agent_calls(colony, agent, path, body=None):
    episode = await colony.wake(agent, f"print(json.dumps(api({path!r}, {body!r})))")
    return json.loads(episode["output"])


async def treasury(colony):
    return Decimal((await colony.db.read(standing, TREASURY)).balance) / 10**9


def files_holding(colony, text):
    files = (path for path in colony.folder.root.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


@pytest.fixture
async def buckets():
    service = Buckets()
    async with service.site:
        yield service


@pytest.fixture
async def colony_with_ada(start_colony, buckets, clock, tmp_path):
    """Ada has $1, may reach the buckets, and alone holds their key."""
    (tmp_path / "sites.pem").write_bytes(site_authority().certificate_pem())
    hosts = [buckets.site.host]
    egress = {"allow": hosts, "private": list(hosts), "ca_file": str(tmp_path / "sites.pem")}
    colony = await start_colony({"egress": egress}, clock=clock)
    await colony.spawn("ada", PUPPET, seed=1)
    await buckets.lend_key(colony, "ada")
    return colony
