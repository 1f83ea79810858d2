"""One proxy for each test module, as it takes a second to start; each test gets a new run."""

import pytest_asyncio

from tests.support.web import Site, open_egress


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running_egress(tmp_path_factory):
    async with open_egress(tmp_path_factory.mktemp("egress")) as egress:
        yield egress


@pytest_asyncio.fixture(loop_scope="module")
async def egress(running_egress):
    running_egress.reset()
    return running_egress


@pytest_asyncio.fixture(loop_scope="module")
async def site(egress):
    """An allowed site on https."""
    async with Site() as site:
        egress.allow(site)
        yield site


@pytest_asyncio.fixture(loop_scope="module", params=["http", "https"])
async def any_site(egress, request):
    async with Site(tls=request.param == "https") as site:
        egress.allow(site)
        yield site
