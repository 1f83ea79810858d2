"""Agents from PyPI, unmodified, run as the examples' genomes: metered and contained."""

import re
from decimal import Decimal

import pytest

from benchmarks.harness_agents import HERMES, MINI
from lamarck.genomes.template import default_constitution
from lamarck_boot.scripted import Reply
from tests.harness.rig import results
from tests.harness.wheels import package_site
from tests.support.colony import PROVIDER_KEY
from tests.support.sandboxes import REPOSITORY
from tests.support.web import Site


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("agent", "example", "sandbox"),
    [(MINI, "mini-swe-agent", {"memory_mb": 3072, "tmp_mb": 1280}), (HERMES, "hermes", {})],
    ids=["mini-swe-agent", "hermes"],
)
async def test_it_does_a_job(start_colony, agent, example, sandbox):
    colony = await start_colony({"sandbox": sandbox, "harness": {"selftest_seconds": 120}})
    folder = REPOSITORY / "examples" / example
    await colony.add_jobs("id,prompt,answer,split\nj,Multiply 6 by 7.,42,work\n")
    requirements = (folder / "bootstrap/requirements.txt").read_text()
    async with package_site(colony, requirements) as (allowed, files), Site(tls=False) as closed:
        fetch = "curl -s -o /dev/null -w '%{http_code} '"
        probe = f"{fetch} {allowed.url}; {fetch} {closed.url}; {fetch} http://127.0.0.1:{closed.port}; env"

        def script(request):
            if not request.body.get("tools"):
                return Reply("A title")
            if not results(request):
                return agent.shell(probe)
            return (
                agent.shell(f"{agent.last_command}; expr 6 '*' 7")
                if agent.last_command
                else Reply("42")
            )

        colony.script.reply = script
        await colony.spawn("ada", (folder / "harness/main.py").read_text(), files)
        episode = await colony.wake("ada", job="j")

    assert (episode["harness"], episode["output"], episode["passed"]) == (
        "current",
        "42\n",
        True,
    ), await colony.get("/flags")
    bills = colony.model.bills
    assert (
        Decimal(episode["cost"]) * 10**6
        == sum(b.input_tokens + 2 * b.output_tokens for b in bills)
        > 0
    )
    assert all(default_constitution().decode().strip() in r.text for r in colony.model.requests)
    [seen] = [text for request in colony.model.requests for text in results(request)]
    assert "200 403 000 " in seen and closed.connections == 0
    assert "LAMARCK_API" in seen and PROVIDER_KEY not in seen
    refused = [event["text"] for event in await colony.get("/events", kind="egress.refused")]
    assert refused == [f"GET {closed.url}/"]


async def test_the_manuals_harness_runs_as_written(colony):
    page = (REPOSITORY / "docs/writing-a-harness.md").read_text()
    await colony.spawn("ada", re.search(r"(?s)```python\n(.*?)```", page)[1])
    await colony.add_jobs("id,prompt,answer,split\nj,Say something.,a scripted answer,work\n")
    episode = await colony.wake("ada", job="j")
    assert (episode["harness"], episode["passed"]) == ("current", True)
