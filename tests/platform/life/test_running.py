import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest
from pydantic import BaseModel

from lamarck.owner.running import RunPlan
from lamarck_boot.scripted import Reply
from lamarck_ledger.errors import Conflict, LamarckError
from tests.support.colony import KEY_VARIABLE, harness
from tests.support.life import NO_BREEDING, run, spawn_worker, sums, until

KNOBS_ONLY = {"population": {"births": {"mutation": {"operators": ["knob"]}}}}


async def test_a_run_breeds_a_better_agent_and_gives_it_the_work(start_colony):
    colony = await start_colony(KNOBS_ONLY)
    await colony.add_jobs(sums(100))
    await spawn_worker(colony, "ada", "{skill: {value: 0, choices: [0, 1]}}")
    told = []

    report = await run(colony, told.append, episodes=30)

    assert (report.stop.cause, report.episodes) == ("episodes", 30)
    assert not any(progress.passed for progress in told if progress.agent == "ada")
    assert sum([progress.passed for progress in told if progress.kind == "episode"][-10:]) >= 6
    best = report.leaders[0]
    assert best.generation > 0
    assert best.passed == best.tried > 0
    assert report.births == sum(progress.kind == "birth" for progress in told) > 1
    assert report.spent == sum(progress.cost for progress in told) > 0
    assert (await colony.get("/ledger/verify"))["ok"]


async def test_an_empty_colony_is_founded_only_when_there_is_work(start_colony):
    colony = await start_colony(NO_BREEDING | KNOBS_ONLY)
    idle = await run(colony)
    assert (idle.stop.cause, idle.births, idle.spent) == ("no_work", 0, 0)
    assert "lamarck jobs add" in idle.stop.message

    await colony.add_jobs(sums(5))
    report = await run(colony, episodes=3)

    assert (report.births, report.episodes, report.jobs.tried) == (3, 3, 3)
    origins = [agent["origin"] for agent in await colony.get("/agents")]
    assert origins[0] == "founder"
    assert all("knob" in origin for origin in origins[1:])


async def test_a_run_ends_with_the_jobs_and_wakes_nobody_for_nothing(start_colony):
    colony = await start_colony(NO_BREEDING)
    await colony.add_jobs(sums(7))
    for name in ("ada", "bo", "cy"):
        await spawn_worker(colony, name)

    report = await run(colony)

    assert (report.stop.cause, report.episodes, report.jobs.passed) == ("no_work", 7, 7)
    await spawn_worker(colony, "late")
    assert (await run(colony)).episodes == 0


async def test_with_no_jobs_at_all_the_episodes_asked_for_go_round_in_turn(start_colony):
    colony = await start_colony({"scheduler": {"concurrency": 1}})
    for name in ("ada", "bo", "cy"):
        await spawn_worker(colony, name)

    await run(colony, episodes=6)

    assert [agent["episodes"] for agent in await colony.get("/agents")] == [2, 2, 2]


@pytest.mark.parametrize("cap", ["total", "per_day", "per_agent", "per_lineage"])
async def test_a_cap_ends_the_run_and_the_command_named_lets_it_go_on(start_colony, script, cap):
    script.reply = lambda request: Reply("ok", input_tokens=1000, output_tokens=50)
    budget = {"per_episode": 1, cap: 0.004}
    colony = await start_colony(NO_BREEDING | {"budget": budget, "jobs": {"bounty": 0}})
    await colony.add_jobs(sums(30))
    await spawn_worker(colony, "ada", "{words: 300}", seed="0.004" if cap == "total" else "1")

    report = await run(colony)

    assert report.stop.cause == "budget"
    assert f"`lamarck set budget.{cap} USD`" in report.stop.message
    assert 0 < report.spent <= 4_000_000
    assert report.episodes <= report.jobs.passed + 2
    await colony.set(f"budget.{cap}", 5)
    await colony.post("/agents/ada/grant", amount="1")
    assert (await run(colony, episodes=1)).jobs.passed == 1


async def test_a_broke_agent_is_not_woken(start_colony):
    colony = await start_colony(NO_BREEDING)
    await colony.add_jobs(sums(3))
    await spawn_worker(colony, "ada", seed="0")

    report = await run(colony)

    assert (report.stop.cause, report.episodes) == ("broke", 0)
    assert "`lamarck grant ada USD`" in report.stop.message


async def test_bounties_go_on_after_one_agent_has_earned_the_whole_treasury(start_colony):
    colony = await start_colony(NO_BREEDING | {"budget": {"total": 1}, "jobs": {"bounty": 0.25}})
    await colony.add_jobs(sums(6))
    await colony.set("population.rent", 0)
    await spawn_worker(colony, "ada")
    await spawn_worker(colony, "gifted", "{skill: 0, calls: 0}", seed="0.2")
    await colony.post("/agents/gifted/protect", on=True)

    report = await run(colony)

    assert (report.stop.cause, report.jobs.passed) == ("no_work", 6)
    assert (await colony.show("gifted"))["balance"] == "0.20"
    assert (await colony.parts.death.culls.preview()).agents[0].rent == 0
    assert (await colony.get("/ledger/verify"))["ok"]


async def test_an_agent_that_never_fits_the_episode_cap_rests_and_the_cap_is_named(start_colony):
    colony = await start_colony(NO_BREEDING | {"budget": {"per_episode": 0.0001}})
    await colony.add_jobs(sums(20))
    await spawn_worker(colony, "ada", "{words: 1000}")

    report = await run(colony)

    assert report.stop.cause == "failing"
    assert "`lamarck set budget.per_episode USD`" in report.stop.message
    assert report.episodes <= 5


async def test_a_provider_that_refuses_the_key_ends_the_run_and_costs_no_agent(
    start_colony, script
):
    script.reply = lambda request: Reply("bad key", status=401)
    colony = await start_colony()
    await colony.add_jobs(sums(20))
    await spawn_worker(colony, "ada")
    before, told = await colony.show("ada"), []

    report = await run(colony, told.append)

    assert report.stop.cause == "provider"
    assert "lamarck doctor" in report.stop.message
    assert "401" in report.stop.message
    assert "401" in told[0].text
    assert (report.jobs.tried, report.births, report.deaths) == (0, 0, 0)
    assert (await colony.show("ada"))["balance"] == before["balance"]


async def test_the_kill_switch_ends_a_run_and_a_second_run_is_refused(colony):
    await colony.add_jobs(sums(3))
    await spawn_worker(colony, "ada", main=harness("time.sleep(600)"))
    first = asyncio.create_task(run(colony))
    await until(lambda: colony.get("/events", kind="episode.started"))

    with pytest.raises(Conflict, match="Another `lamarck run`"):
        await run(colony)
    await colony.post("/stop")

    assert (await first).stop.cause == "stopped"
    with pytest.raises(Conflict, match="lamarck start"):
        await run(colony)


async def test_a_time_limit_lets_the_last_episode_finish(start_colony):
    colony = await start_colony(NO_BREEDING)
    await colony.add_jobs(sums(500))
    await spawn_worker(colony, "ada")

    report = await run(colony, minutes=0.02)

    assert report.stop.cause == "minutes"
    assert report.episodes == report.jobs.passed < 500


async def test_hanging_up_ends_the_run(start_colony):
    colony = await start_colony(NO_BREEDING)
    await colony.add_jobs(sums(500))
    await spawn_worker(colony, "ada")
    async with colony.http.stream("POST", "/run", json={"prove": False}) as response:
        assert json.loads(await anext(response.aiter_lines()))["kind"] == "episode"

    async def another_may_start():
        with suppress(Conflict):
            return await run(colony, episodes=1)

    await until(another_may_start)
    assert (await colony.show("ada"))["episodes"] < 500


class Prover:
    def __init__(self):
        self.steps = []

    async def reserve(self, say):
        self.steps.append("reserve")

    async def prove(self, finalists, say):
        self.steps.append(finalists)
        raise Conflict("The gate jobs are used up.")

    async def release(self):
        self.steps.append("release")


async def test_a_failed_proof_loses_neither_the_report_nor_the_reserve(start_colony):
    colony = await start_colony(NO_BREEDING)
    await colony.add_jobs(sums(10))
    await spawn_worker(colony, "poor", "{skill: 0}")
    await spawn_worker(colony, "good")
    prover, told = Prover(), []
    running = replace(colony.parts.life.running, prover=prover)

    report = await running.run(RunPlan(episodes=4), told.append)

    assert prover.steps == ["reserve", ["good", "poor"], "release"]
    assert (report.episodes, report.proof) == (4, None)
    assert "used up" in told[-1].text


class Proof(BaseModel):
    summary: list[str] = []


async def test_a_run_pays_for_a_pilot_and_a_proof_only_while_something_is_unproved(start_colony):
    colony = await start_colony(NO_BREEDING)
    await colony.add_jobs(sums(1))
    await spawn_worker(colony, "ada")
    await run(colony)
    prover = AsyncMock(**{"prove.return_value": Proof()})
    running = replace(colony.parts.life.running, prover=prover)

    async def paid_for():
        await running.run(RunPlan())
        return prover.reserve.await_count, prover.prove.await_count

    assert await paid_for() == (1, 1)
    assert await paid_for() == (1, 1)
    await colony.add_jobs(sums(1, 1))
    assert await paid_for() == (2, 2)


async def test_a_run_with_no_key_names_the_variable_and_wakes_nobody(colony):
    await colony.add_jobs(sums(1))
    del colony.world.environ[KEY_VARIABLE]

    with pytest.raises(LamarckError, match=f"{KEY_VARIABLE} is not set"):
        await run(colony)
    assert await colony.get("/agents") == []
