"""Real packages for a sandbox, which installs them through its proxy from a site on loopback."""

import asyncio
import hashlib
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from tests.support.colony import PUPPET
from tests.support.web import Site

CACHE = Path.home() / ".cache" / "lamarck" / "wheels"


async def allow(colony, *sites):
    for key in ("egress.allow", "egress.private"):
        await colony.set(key, [site.host for site in sites])


def _download(requirements, python):
    folder = CACHE / hashlib.sha256(f"{requirements}{python}".encode()).hexdigest()[:16]
    if not (folder / "whole").exists():
        options = ["--quiet", "--only-binary=:all:", "--python-version", python, "--dest", folder]
        subprocess.run(
            ["uv", "tool", "run", "pip", "download", *options, *requirements.split()], check=True
        )
        (folder / "whole").touch()
    return folder


@asynccontextmanager
async def package_site(colony, requirements):
    """Yields an allowed site, and the genome's files that install the requirements from it."""
    await colony.spawn("scout", PUPPET)
    python = (await colony.wake("scout", "print(*sys.version_info[:2], sep='.')"))["output"].strip()
    folder = await asyncio.to_thread(_download, requirements, python)

    async def serve(request):
        if request.path != "/":
            return web.FileResponse(folder / request.path[1:])
        links = "".join(f'<a href="{wheel.name}"></a>' for wheel in folder.glob("*.whl"))
        return web.Response(text=links, content_type="text/html")

    async with Site(serve, tls=False) as site:
        await allow(colony, site)
        options = f"--no-index\n--find-links {site.url}/\n"
        yield site, {"bootstrap/requirements.txt": options + requirements}
