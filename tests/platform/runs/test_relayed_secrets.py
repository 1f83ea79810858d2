"""The owner's whole path: the vault, a real sandbox, stock clients and the proxy."""

import shutil

from aiohttp import web

from tests.support.colony import PUPPET
from tests.support.web import Site, site_authority

VALUE = "dmFsdWU+b2Y/dGhl-owner="
# Each program, and how it fetches a URL with a header.
CLIENTS = {"curl": "-s -H", "wget": "-qO- --header"}


async def test_an_agent_uses_a_secret_and_no_file_of_the_colony_holds_it(start_colony):
    async def echo(request):
        return web.Response(text=request.headers["X-Key"].replace("+", "\\u002B") + "\n")

    async with Site(echo) as site:
        egress = {"allow": [site.host], "private": [site.host], "ca_file": "sites.pem"}
        colony = await start_colony({"egress": egress})
        (colony.folder.root / "sites.pem").write_bytes(site_authority().certificate_pem())
        stored = await colony.http.put("/secrets/API", json={"value": VALUE, "hosts": [site.host]})
        assert stored.is_success
        await colony.spawn("ada", PUPPET)
        present = [
            f"{c} {flags}" for c, flags in CLIENTS.items() if shutil.which(c, path="/usr/bin")
        ]
        script = "; ".join(f"{c} 'X-Key: {{{{secret:API}}}}' {site.url}" for c in present)
        episode = await colony.wake("ada", f"os.system({script!r})")
    assert present and [seen.headers["X-Key"] for seen in site.seen] == [VALUE] * len(present)
    assert episode["output"] == "[REDACTED]\n" * len(present)
    files = [path for path in colony.folder.root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"dGhl-owner" in path.read_bytes()]
