import asyncio

import pytest

from lamarck.runs.runner import InstallFailed, Terms
from lamarck.sandbox import labels
from lamarck.sandbox.spec import Dependencies
from lamarck_ledger.money.accounts import TREASURY
from tests.support.colony import PRELUDE
from tests.support.sandboxes import python, shell, until
from tests.support.web import Site


def downloading(site):
    source = f"from urllib.request import *; urlretrieve('{site.url}', '/deps/package')"
    return Dependencies(f'python3 -c "{source}" && test -z "$OPENAI_BASE_URL$LAMARCK_API"')


async def test_dependencies_come_through_the_proxy_once_for_many_runs(colony):
    runs = colony.parts.core.runs
    async with Site(tls=False) as site:
        recipe = downloading(site)
        with pytest.raises(InstallFailed, match=r"(?s)egress\.allow.*403"):
            await runs.install(recipe)
        for key in ("egress.allow", "egress.private"):
            await colony.set(key, f'["{site.host}"]')

        launches = [shell("cat /deps/package", dependencies=recipe) for _ in range(4)]
        outcomes = await asyncio.gather(*(runs.run(launch, None) for launch in launches))

    assert [outcome.output for outcome in outcomes] == ["hello"] * 4
    assert len(site.seen) == 1


async def test_a_pinned_run_gets_its_model_whatever_it_asks_for(start_colony, model):
    other = {"base_url": f"{model.url}/v1", "name": "other", "price": {"input": 1, "output": 1}}
    runs = (await start_colony({"models": {"other": other}})).parts.core.runs
    for pin in (None, "other"):
        launch = python(PRELUDE, wake={"mode": "selftest"})
        await runs.run(launch, None, Terms(TREASURY, None, model=pin))
    assert [request.body["model"] for request in model.requests] == ["scripted", "other"]


async def test_a_busy_colony_starts_sandboxes_ahead(start_colony):
    colony = await start_colony({"sandbox": {"warm": 3}})
    for _ in range(4):
        await colony.parts.core.runs.run(shell("true"), None)

    def waiting():
        return {name for name, _ in labels.local_processes(colony.folder.colony_id())}

    await until(lambda: len(waiting()) == 3)
    await colony.stop()
    assert not waiting()


async def test_a_selftest_has_an_episodes_variables_and_no_way_out(colony):
    command = 'echo "$HTTPS_PROXY"; head -1 "$SSL_CERT_FILE"; curl -s http://localhost:1/; echo $?'
    outcome = await colony.parts.core.runs.run(shell(command, selftest=True), None)
    assert outcome.output == "http://127.0.0.1:7103\n-----BEGIN CERTIFICATE-----\n7\n"
