"""An MCP server and a browser, installed from their real packages, in real sandboxes."""

import json
import re
import subprocess
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from lamarck_gateway.models import transcripts
from tests.harness.rig import call, results, use
from tests.harness.wheels import allow, package_site
from tests.support.sandboxes import REPOSITORY, require_docker
from tests.support.web import Site, site_authority

pytestmark = pytest.mark.slow

FORM = """<title>Order</title><form method=post action=/order>
<label>Name <input name=name></label>
<label>Size <select name=size><option>small<option>large</select></label>
<button>Send</button></form>"""


async def test_a_real_mcp_server_is_used(colony):
    servers = json.dumps({"mcpServers": {"time": {"command": "mcp-server-time"}}})
    arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    async with package_site(colony, "mcp>=2\nmcp-server-time\ntzdata") as (_, files):
        await colony.spawn("ada", files=files)
        _, listed, converted = await use(
            colony,
            "ada",
            call("write_file", path="harness/mcp.json", content=servers),
            call("mcp", server="time"),
            call("mcp", server="time", tool="convert_time", arguments=arguments),
        )
    assert "convert_time:" in listed
    assert "T21:00:00+09:00" in converted
    [episode] = await colony.get("/agents/ada/episodes")
    entries = await colony.db.read(transcripts.read, episode["episode"])
    assert [e.data["name"] for e in entries if e.data.get("via") == "mcp"] == ["time/convert_time"]
    assert "time/convert_time" in [
        e["text"] for e in await colony.get("/events", kind="tool.reported")
    ]


def on(element, action, text=""):
    """Acts on the element as the last snapshot names it."""

    def reply(request):
        ref = re.search(rf"{element}.*?\[ref=(\w+)\]", results(request)[-1])
        return call("browser", action=action, ref=ref[1] if ref else "absent", text=text)

    return reply


@asynccontextmanager
async def with_a_browser(start_colony, driver):
    """Docker's image has one. bubblewrap sees the host's Chromium, and installs Playwright."""
    if driver == "docker":
        require_docker()
        if not subprocess.check_output(["docker", "images", "--quiet", "lamarck-browser"]):
            subprocess.run([REPOSITORY / "deploy/sandbox/browser-image"], check=True)
        sandbox = {"driver": driver, "browser": True, "base_image": "lamarck-browser"}
        yield await start_colony({"sandbox": sandbox}), {}, []
    else:
        colony = await start_colony()
        async with package_site(colony, "playwright") as (packages, files):
            yield colony, files, [packages]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("driver", ["bubblewrap", "docker"])
async def test_the_browser_fills_in_a_form_through_the_proxy(start_colony, driver):
    async def serve(request):
        page = "<h1>Thank you</h1>" if request.method == "POST" else FORM
        return web.Response(text=page, content_type="text/html")

    async with (
        with_a_browser(start_colony, driver) as (colony, files, needed),
        Site(serve) as shop,
        Site(serve) as forbidden,
        Site(serve, certified_as="another.example") as impostor,
    ):
        (colony.folder.settings.parent / "sites.pem").write_bytes(
            site_authority().certificate_pem()
        )
        await colony.set("egress.ca_file", "sites.pem")
        await allow(colony, shop, impostor, *needed)
        await colony.spawn("ada", files=files)
        said = await use(
            colony,
            "ada",
            call("browser", action="open", text=shop.url),
            on('textbox "Name"', "fill", "Ada"),
            on('combobox "Size"', "select", "large"),
            on('button "Send"', "click"),
            call("browser", action="open", text=forbidden.url),
            call("browser", action="open", text=impostor.url),
            call("web_fetch", url=shop.url),
        )
    assert [seen.body for seen in shop.seen if seen.method == "POST"] == [b"name=Ada&size=large"], (
        said
    )
    assert said[3].startswith("<data") and 'heading "Thank you"' in said[3]
    assert (forbidden.connections, impostor.seen) == (0, [])
    assert "Size" not in said[4] + said[5] and "Size" in said[6]
