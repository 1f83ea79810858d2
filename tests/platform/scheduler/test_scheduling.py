"""A standing colony on a simulated clock. `settle` does what its scheduler would do by then."""

import threading
import time

import pytest

from lamarck.scheduler import plateau
from lamarck_boot.scripted import Reply
from lamarck_ledger.dollars import to_nanos
from tests.support.colony import harness
from tests.support.life import NO_BREEDING, run, settle, spawn_worker, sums, until

HOUR, DAY = 3600, 86_400
MIDNIGHT = 1_893_456_000  # The start of 2030.
TELLER = harness("print(json.dumps([WAKE['task'], [letter['text'] for letter in WAKE['inbox']]]))")


@pytest.fixture
def standing(start_colony, clock):
    async def start(**settings):
        clock.set(MIDNIGHT)
        population = {"preset": "standing", "culls": {"scheduled": False}}
        return await start_colony({"population": population} | settings, clock=clock)

    return start


async def episodes(colony, name):
    return (await colony.get(f"/agents/{name}/episodes"))[::-1]


async def live(colony, clock, hours):
    await settle(colony)
    for _ in range(hours):
        clock.advance(HOUR)
        await settle(colony)


async def test_once_interval_and_cron_wakes_come_on_time(standing, clock):
    colony = await standing()
    wakes = '[{every: 5h}, {cron: "0 3 * * *", task: report}, {at: "2030-01-01T07:00", task: once}]'
    await spawn_worker(colony, "ada", wakes=wakes, main=TELLER)

    await live(colony, clock, 10)

    woken = [
        ((e["started_at"] - MIDNIGHT) / HOUR, e["task"]) for e in await episodes(colony, "ada")
    ]
    assert woken == [(0, None), (3, "report"), (5, None), (7, "once"), (10, None)]
    assert (await colony.get("/agents/ada/schedule"))["next_wake"] == MIDNIGHT + 15 * HOUR


async def test_a_restart_wakes_nobody_twice_and_a_lost_week_is_one_wake_each(standing, clock):
    colony = await standing()
    await colony.add_jobs(sums(3))
    wakes = '[{every: 1m}, {cron: "0 * * * *", task: hourly}, {at: 2030-01-03, task: once}]'
    await spawn_worker(colony, "ada", wakes=wakes, main=TELLER)
    await settle(colony)
    before = await colony.show("ada")

    for downtime in (0, 7 * DAY):
        await colony.stop()
        clock.advance(downtime)
        await colony.start()
        await settle(colony)

    assert [e["task"] for e in await episodes(colony, "ada")] == [None, "hourly\n\nonce"]
    assert (await colony.show("ada"))["balance"] == before["balance"]


async def test_a_message_wakes_only_whoever_listens_and_has_not_read_it(standing):
    colony = await standing()
    for name in ("ada", "early"):
        await spawn_worker(colony, name, wakes="[{on: message}]", main=TELLER)
    await spawn_worker(colony, "deaf", wakes="[{on: grant}]", main=TELLER)
    for name in ("ada", "ada", "deaf", "early"):
        await colony.post(f"/agents/{name}/messages", text="hello")
    await colony.wake("early")

    await settle(colony)

    assert [agent["episodes"] for agent in await colony.get("/agents")] == [1, 1, 0]
    assert (await episodes(colony, "ada"))[0]["output"].strip() == '[null, ["hello", "hello"]]'
    await colony.post("/agents/deaf/grant", amount="0.01")
    await settle(colony)
    assert (await colony.show("deaf"))["episodes"] == 1


async def test_no_schedule_wakes_an_agent_more_often_than_the_gap(standing, clock):
    colony = await standing()
    await colony.add_jobs(sums(20))
    await spawn_worker(colony, "greedy", wakes="[{every: 0.001s}, {on: verdict}]")
    for _ in range(7):
        await settle(colony)
        clock.advance(20)
    assert [e["started_at"] - MIDNIGHT for e in await episodes(colony, "greedy")] == [0, 60, 120]


async def test_an_agent_that_breaks_its_schedule_is_told_once_and_still_wakes(standing, clock):
    colony = await standing()
    breaker = TELLER + "\nPath('schedule.yaml').write_text('wakes: [{every: soon}]')"
    await spawn_worker(colony, "ada", wakes="[{every: 9d}]", main=breaker)

    await live(colony, clock, 2)

    told = ["wake 1 is skipped" in e["output"] for e in await episodes(colony, "ada")]
    assert told == [False, True, False]


async def test_turns_are_fair_and_bounded(standing, script):
    lock, calls = threading.Lock(), {"open": 0, "most": 0}
    two_at_once = threading.Barrier(2, timeout=100)

    def reply(request):
        with lock:
            calls["open"] += 1
            calls["most"] = max(calls.values())
        two_at_once.wait()
        time.sleep(0.1)  # Room for a third to show itself.
        with lock:
            calls["open"] -= 1
        return Reply("ok")

    script.reply = reply
    colony = await standing(scheduler={"concurrency": 2})
    for name in "abcdef":
        await spawn_worker(colony, name)
    await colony.post("/agents/e/suspend")
    await colony.post("/agents/f/suspend")

    await settle(colony)

    assert calls["most"] == 2
    assert [agent["episodes"] for agent in await colony.get("/agents")] == [1, 1, 1, 1, 0, 0]


async def test_rent_is_paid_only_for_days_with_paid_work_and_no_stop(standing, clock):
    colony = await standing()
    await spawn_worker(colony, "idle", wakes="[]")
    await spawn_worker(colony, "paused", wakes="[]")
    await colony.post("/agents/paused/suspend")
    economy = (await colony.parts.core.settings.current()).economy

    async def rent_after_a_day():
        await live(colony, clock, 24)
        return [economy.seed - to_nanos(agent["balance"]) for agent in await colony.get("/agents")]

    assert await rent_after_a_day() == [0, 0]
    await colony.add_jobs(sums(1))
    assert await rent_after_a_day() == [economy.rent, 0]
    await colony.post("/stop")
    assert await rent_after_a_day() == [economy.rent, 0]
    assert economy.rent > 0


async def test_an_outage_is_probed_sparingly_and_the_task_is_not_lost(standing, clock, script):
    script.reply = lambda request: Reply("down", status=503)
    colony = await standing(gateway={"retries": 0}, scheduler={"min_gap_seconds": 0})
    for name in "abc":
        await spawn_worker(colony, name, wakes="[{at: 2030-01-01, task: remember}]")
    for _ in range(20):
        await settle(colony)
        clock.advance(1)
    assert sum(agent["episodes"] for agent in await colony.get("/agents")) <= 12

    script.reply = lambda request: Reply("ok")
    await live(colony, clock, 2)

    for name in "abc":
        served = [e["task"] for e in await episodes(colony, name) if to_nanos(e["cost"])]
        assert served == ["remember"]


async def test_an_agent_that_keeps_failing_rests_longer_until_the_owner_steps_in(standing, clock):
    colony = await standing(budget={"per_episode": 0.0001})
    await spawn_worker(colony, "stuck", "{words: 1000}", wakes="[{every: 1m}, {on: message}]")
    for _ in range(20):
        await settle(colony)
        clock.advance(60)

    minutes = [(e["started_at"] - MIDNIGHT) / 60 for e in await episodes(colony, "stuck")]
    assert minutes == [0, 1, 2, 3, 4, 6, 12]
    assert "episode cap" in (await colony.get("/agents/stuck/schedule"))["resting"]
    await colony.post("/agents/stuck/messages", text="Try now.")
    await settle(colony)
    assert (await colony.show("stuck"))["episodes"] == 8


async def test_the_daily_cap_pauses_wakes_until_the_next_day(standing, clock, script):
    script.reply = lambda request: Reply("ok", input_tokens=1000, output_tokens=50)
    colony = await standing(budget={"per_day": 0.003})
    await spawn_worker(colony, "ada", "{words: 300}")

    await live(colony, clock, 23)
    first_day = await episodes(colony, "ada")
    await live(colony, clock, 1)

    assert [e["excused"] for e in first_day] == [False] * (len(first_day) - 1) + [True]
    *_, next_day = await episodes(colony, "ada")
    assert (next_day["started_at"], next_day["excused"]) == (MIDNIGHT + DAY, False)


async def test_the_child_that_an_agent_asks_for_is_born_after_its_episode(standing):
    colony = await standing()
    await spawn_worker(colony, "ada", main=harness("api('/children', {'name': 'bo'})"))
    await colony.wake("ada")
    assert (await colony.show("bo"))["parent"] == "ada"


@pytest.mark.slow
async def test_a_manual_server_fills_the_board_but_wakes_nobody(start_colony):
    colony = await start_colony({"jobs": {"generators": [{"dataset": "no-such-dataset"}]}})
    await colony.add_jobs(sums(2))
    await spawn_worker(colony, "ada")
    await colony.parts.stay_up(manual=True)
    colony.parts.core.stop.engage("the owner")
    await until(lambda: colony.get("/events", kind="colony.stopped"))
    await colony.post("/start")

    await until(lambda: colony.get("/flags"))

    assert [flag["kind"] for flag in await colony.get("/flags")] == ["generator_failed"]
    assert (await colony.show("ada"))["episodes"] == 0


async def test_a_lasting_server_works_unasked_and_goes_on_after_a_run(start_colony):
    colony = await start_colony(NO_BREEDING)
    await spawn_worker(colony, "ada")
    await colony.parts.stay_up(manual=False)

    async def all_solved():
        return all(job["status"] == "solved" for job in await colony.get("/jobs"))

    for start in (0, 10):
        await colony.add_jobs(sums(3, start))
        await until(all_solved)
        assert (await run(colony)).stop.cause == "no_work"


async def test_a_plateau_ends_a_run_and_pauses_a_restarted_server_until_the_owner_acts(
    start_colony, monkeypatch
):
    monkeypatch.setattr(plateau, "WINDOW", 3)
    colony = await start_colony(NO_BREEDING)
    await colony.set("scheduler.plateau_episodes", 1)
    await colony.add_jobs(sums(200))
    await spawn_worker(colony, "ada")

    report = await run(colony)
    assert (report.stop.cause, report.episodes) == ("plateau", 4)

    await colony.stop()
    await colony.start()
    await colony.parts.stay_up(manual=False)
    await until(lambda: colony.get("/flags"))
    assert (await colony.show("ada"))["episodes"] == 4
    await colony.add_jobs(sums(1, 500))

    async def went_on():
        return (await colony.show("ada"))["episodes"] > 4

    await until(went_on)
