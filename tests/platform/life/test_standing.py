"""A month of a standing colony, on a simulated clock and the settings that `init` writes."""

from collections import defaultdict

import pytest
from ruamel.yaml import YAML

from lamarck.settings.starter import Preset, starter_settings
from lamarck_boot.scripted import Reply
from lamarck_ledger.dollars import to_nanos
from tests.support.life import WORKER, settle, spawn_worker, sums

HOUR, DAY = 3600, 86_400
START = 1_893_456_000
PARENT = WORKER + "\napi('/children', {})"
DAILY = "[{every: 1d}]"


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_twenty_agents_last_a_month_and_the_good_outlive_the_idle_and_the_wasteful(
    start_colony, clock, script
):
    # A good agent's episode costs a third of a bounty, and a wasteful one's more than a whole.
    script.reply = lambda request: Reply("ok", input_tokens=len(request.text) // 5)
    starter = YAML(typ="safe").load(starter_settings(Preset.STANDING))
    clock.set(START)
    colony = await start_colony(
        {key: starter[key] for key in ("budget", "population")}, clock=clock
    )
    await colony.add_jobs(sums(1000))
    for n in range(8):
        await spawn_worker(colony, f"good-{n}", "{skill: 1, words: 20000}", DAILY, PARENT)
    for n in range(6):
        await spawn_worker(colony, f"idle-{n}", wakes="[]")
        await spawn_worker(colony, f"wasteful-{n}", "{skill: 0.9, words: 20000, calls: 5}", DAILY)
    assert sum(to_nanos(agent["balance"]) for agent in await colony.get("/agents")) <= 5 * 10**9

    for _ in range(30 * 24):
        await settle(colony)
        clock.advance(HOUR)

    everyone, lifetimes = await colony.get("/agents"), defaultdict(list)
    for agent in everyone[:20]:
        days = ((agent["died_at"] or clock()) - START) / DAY
        lifetimes[agent["name"].partition("-")[0]].append(days)
    living = [agent for agent in everyone if agent["status"] == "alive"]
    assert min(lifetimes["good"]) > max(lifetimes["idle"] + lifetimes["wasteful"])
    assert min(lifetimes["good"]) == 30
    assert all(agent["lineage"].startswith("good") for agent in living)
    assert len(living) == 20
    [last_bounty] = await colony.get("/events", kind="job.passed", limit=1)
    assert last_bounty["at"] >= START + 29 * DAY
    assert (await colony.get("/ledger/verify"))["ok"]
