from dataclasses import dataclass, field

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer
from pydantic import ValidationError

from lamarck_charon import registry
from lamarck_charon.charon import Charon
from lamarck_charon.recipes import Recipe, RecipeDestroyer, declare
from lamarck_charon.registry import State
from lamarck_ledger import events
from lamarck_ledger.errors import Conflict
from tests.charon.things import Files


@dataclass
class Service:
    """Has one bucket, and tells a stranger 404, as services that hide private things do."""

    url: str = ""
    has_bucket: bool = True
    statuses: dict = field(default_factory=dict)
    seen: list = field(default_factory=list)

    async def handle(self, request):
        self.seen.append((request.method, request.headers.get("X-Agent"), await request.read()))
        if request.method in self.statuses:
            return web.Response(status=self.statuses[request.method])
        if "X-Agent" not in request.headers or not self.has_bucket:
            return web.Response(status=404)
        self.has_bucket = request.method != "DELETE"
        return web.Response()


@pytest.fixture
async def service():
    service, app = Service(), web.Application()
    app.router.add_route("*", "/bucket", service.handle)
    async with TestServer(app) as server:
        service.url = str(server.make_url("/bucket"))
        yield service


@pytest.fixture
def keys(db, tmp_path):
    keys = Files(tmp_path / "key", goes_last=True)
    keys.make(db, "ada")
    return keys


@pytest.fixture
def charon(db, keys):
    async def send(request):
        credentials = {"X-Agent": request.agent} if request.agent in keys.left() else {}
        options = {"headers": request.headers | credentials, "data": request.body}
        async with (
            ClientSession() as client,
            client.request(request.method, request.url, **options) as reply,
        ):
            return reply.status

    return Charon(db, {registry.DECLARED: RecipeDestroyer(send), "key": keys})


def recipe(url, **changes):
    fields = {"name": "bucket", "destroy": {"url": url, "body": "é"}, "check": {"url": url}}
    return Recipe.model_validate(fields | changes)


async def tear_down(db, charon, service):
    resource_id = await db.write(declare, "ada", recipe(service.url))
    assert await db.write(declare, "ada", recipe(service.url)) == resource_id
    await db.write(charon.condemn, "ada")
    await charon.work(last_try=True)
    return await db.read(registry.get, resource_id)


async def test_a_recipe_runs_with_the_agents_credentials_and_is_then_erased(
    db, charon, service, keys
):
    resource = await tear_down(db, charon, service)
    assert service.seen == [("DELETE", "ada", "é".encode()), ("GET", "ada", b"")]
    assert (resource.state, resource.details, keys.left()) == (State.GONE, {}, [])
    assert not service.has_bucket
    trail = await db.read(events.after, 0)
    assert [each.text for each in trail if each.text] == ["bucket"]
    assert "bucket" not in str([each.facts for each in trail])


@pytest.mark.parametrize(
    ("statuses", "state"),
    [
        ({"DELETE": 409, "GET": 410}, State.GONE),
        ({"DELETE": 202}, State.FAILED),
        ({"DELETE": 401, "GET": 404}, State.FAILED),
        ({"GET": 403}, State.FAILED),
        ({"GET": 503}, State.FAILED),
    ],
)
async def test_only_a_clear_answer_counts_as_gone(db, charon, service, statuses, state):
    service.statuses = statuses
    assert (await tear_down(db, charon, service)).state is state


async def test_a_retry_needs_the_credentials_back_and_revokes_them_again(db, charon, service, keys):
    service.statuses = {"DELETE": 503}
    resource = await tear_down(db, charon, service)
    assert (resource.state, keys.left()) == (State.FAILED, [])
    service.statuses, service.seen = {}, []

    with pytest.raises(Conflict, match="credentials of ada are revoked"):
        await charon.retry(resource.id)
    assert service.seen == []

    (keys.folder / "ada").touch()
    assert (await charon.retry(resource.id)).state is State.GONE
    assert (service.has_bucket, keys.left()) == (False, [])


async def test_an_agent_that_had_no_credentials_needs_none_for_a_retry(db, charon, service, keys):
    (keys.folder / "ada").unlink()
    service.statuses = {"DELETE": 503}
    resource = await tear_down(db, charon, service)
    service.statuses = {}
    assert (await charon.retry(resource.id)).state is State.GONE


URL = "https://service.invalid/bucket"


@pytest.mark.parametrize(
    "changes",
    [
        {"name": ""},
        {"name": "a\x1b[2J"},
        {"command": "echo"},
        {"depends_on": ["1"]},
        {"destroy": {"url": "ftp://service.invalid/bucket"}},
        {"destroy": {"url": "/bucket"}},
        {"destroy": {"url": "https://me:secret@service.invalid/"}},
        {"destroy": {"url": "https://service.invalid:port/"}},
        {"destroy": {"url": URL + "\n"}},
        {"destroy": {"url": URL, "method": "CONNECT"}},
        {"destroy": {"url": URL, "body": "x" * 20_000}},
        {"destroy": {"url": URL, "body": "\ud800"}},
        {"destroy": {"url": URL, "headers": {"Host": "other.invalid"}}},
        {"destroy": {"url": URL, "headers": {"Proxy-Authorization": "x"}}},
        {"destroy": {"url": URL, "headers": {"X": "a\r\nY: b"}}},
        {"check": {"url": URL, "gone_statuses": []}},
        *({"check": {"url": URL, "gone_statuses": [status]}} for status in (302, 401, 403, 502)),
    ],
)
def test_a_doubtful_recipe_is_refused(changes):
    assert recipe(URL, check={"url": URL, "headers": {"Authorization": "Bearer {{x}}"}})
    with pytest.raises(ValidationError):
        recipe(URL, **changes)
