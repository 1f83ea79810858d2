"""What `lamarck run` does around its episodes: the pilot, the reserve, the finalists, the report."""

from itertools import count

import pytest

from lamarck.gates.subjects import Subject
from lamarck.jobs import catalogue, generators
from lamarck.jobs.records import Split
from lamarck.search.finale import Finale
from lamarck.search.planning import make_plan
from lamarck_boot.scripted import Reply
from lamarck_boot.tree import File
from lamarck_ledger.money.accounts import ESCROW, standing
from lamarck_ledger.verify import verify
from tests.support.trials import numbered_jobs, solver, standings, streamed, trial

QUICK = {"gates": {"min_tasks": 3, "alpha": 0.3}, "search": {"pilot_tasks": 1}}


async def escrow(colony):
    return (await colony.db.read(standing, ESCROW)).balance


async def proved(colony, *finalists):
    prover, said = colony.parts.proof.prover, []
    await prover.reserve(said.append)
    return await prover.prove(list(finalists), said.append), said


async def test_a_run_ends_with_founder_retries_and_best_on_unseen_tasks(start_colony):
    colony = await start_colony(QUICK | {"scheduler": {"breed": False, "founders": 2}})
    await colony.add_jobs(numbered_jobs(work=8, gate=3, sealed=3))
    await colony.spawn("first", solver("n == 2000"))
    await colony.spawn("best", solver("True", "# </pre><script>alert(1)</script>"))

    proof = (await streamed(colony, "/run", episodes=6))["proof"]

    assert (proof["best"], proof["proven"], proof["measured_on"]) == ("best", True, "sealed")
    assert standings(proof["trial"])["better"] == "joined"
    scores = proof["comparison"]["incumbent"], proof["retries"], proof["comparison"]["candidate"]
    assert [(score["passed"], score["tasks"]) for score in scores] == [(1, 6), (1, 6), (6, 6)]
    assert await escrow(colony) == 0
    assert (await colony.db.read(verify)).ok
    page = (await colony.get("/report/page"))["html"]
    assert "first at birth with retries" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page


async def test_the_reserve_is_held_in_escrow_and_freed_after_a_crash(start_colony):
    colony = await start_colony(QUICK)
    await colony.add_jobs(numbered_jobs(work=2, sealed=20))
    await colony.spawn("first", solver("False"))
    said = []

    reserved = await colony.parts.proof.prover.reserve(said.append)

    assert await escrow(colony) == reserved > 0
    assert "buys about" in said[1]
    assert "20 sealed tasks can prove a gain of about" in said[2]
    await colony.stop()
    await colony.start()
    assert await escrow(colony) == 0


async def test_retries_can_match_the_best_and_an_unproven_best_is_still_named(start_colony):
    colony = await start_colony(QUICK)
    await colony.add_jobs(numbered_jobs(work=1, sealed=3))
    await colony.spawn("first", solver("ask(f'lucky {n}') == 'yes'"))
    await colony.spawn("dear", solver("n == 2000", "ask('x' * 9000)"))
    asked = []

    def right_the_second_time(request):
        asked.append(request.text)
        return Reply("yes" if asked.count(request.text) > 1 else "no")

    colony.script.reply = right_the_second_time
    report, _ = await proved(colony, "dear")

    assert (report.best, report.proven) == ("dear", False)
    assert "UNPROVEN" in report.summary[0]
    assert [row.score.passed for row in report.rows] == [0, 3, 1]


async def test_retries_get_as_much_as_the_search_and_a_second_report_pays_nothing(start_colony):
    colony = await start_colony(QUICK | {"budget": {"total": 0.05, "per_episode": 0.01}})
    await colony.add_jobs(numbered_jobs(work=1, sealed=3))
    guesses = count(5000)
    colony.script.reply = lambda request: Reply(str(next(guesses)))
    founder, best = (Subject(n, {"P": File(n.encode())}, prompt="P") for n in ("old", "new"))
    gauntlet, revision = (
        colony.parts.proof.prover.gauntlet,
        await colony.parts.core.settings.current(),
    )

    plan = await make_plan(gauntlet.bench, founder, revision.settings)
    work = await colony.db.read(catalogue.of_split, Split.WORK)
    for attempt in range(20):
        await gauntlet.bench.run(best, work, attempt)
    finale = Finale(gauntlet, revision, plan, founder, "genome", lambda line: None)
    report, _ = await finale.conclude([best])

    assert plan.reserve >= min(plan.funds // 2, 100 * 3 * plan.pilot.cost)
    allowance = report.search_cost + report.comparison.candidate.cost
    assert allowance <= report.retries.cost < allowance + 2 * plan.pilot.cost
    calls = len(colony.model.requests)
    assert (await finale.conclude([best]))[0].search_cost == report.search_cost
    assert len(colony.model.requests) == calls


async def test_a_best_candidate_that_did_worse_than_the_founder_is_said_to(start_colony):
    colony = await start_colony(QUICK | {"search": {"pilot_tasks": 1, "retries": 0}})
    await colony.add_jobs(numbered_jobs(work=1, sealed=3))
    await colony.spawn("first", solver("True"))
    await colony.spawn("worse", solver("n == 2000"))

    report, _ = await proved(colony, "worse")

    assert "passed fewer tasks than first at birth" in report.headline


async def test_generators_supply_the_sealed_jobs_that_a_colony_lacks(start_colony, monkeypatch):
    def repeats(generator, positions):
        return [(f"Repeat {n}", str(n)) for n in positions]

    monkeypatch.setitem(generators._KINDS, "reasoning-gym", repeats)
    search = {"pilot_tasks": 1, "retries": 0, "generated_tasks": 4}
    colony = await start_colony(
        QUICK | {"search": search, "jobs": {"generators": [{"dataset": "repeats"}]}}
    )
    await colony.spawn("first", solver("False"))
    await colony.spawn("best", solver("True"))

    report, _ = await proved(colony, "best")
    await colony.parts.proof.prover.reserve(print)

    assert (report.proven, report.measured_on) == (True, "sealed")
    assert len(await colony.db.read(catalogue.of_split, Split.SEALED)) == 4


@pytest.mark.slow
async def test_with_many_tasks_a_finalist_that_fails_makes_way_for_the_next(start_colony):
    search = {"pilot_tasks": 1, "few_tasks": 0, "retries": 0}
    colony = await start_colony(QUICK | {"search": search})
    await colony.add_jobs(numbered_jobs(work=1, gate=5, sealed=5))
    for name, condition in (("first", "False"), ("tuned", "n < 2000"), ("true", "True")):
        await colony.spawn(name, solver(condition))
    await colony.spawn("twin", solver("n < 2000"))

    report, _ = await proved(colony, "tuned", "twin", "first", "true")

    assert (report.best, report.proven) == ("true", True)
    assert [trial.candidate.name for trial in report.others] == ["tuned"]


async def test_a_short_first_run_does_not_use_up_the_sealed_set(start_colony):
    colony = await start_colony(QUICK | {"search": {"pilot_tasks": 1, "retries": 0}})
    await colony.add_jobs(numbered_jobs(work=1, gate=3, sealed=3))
    for name, condition in (("first", "False"), ("early", "n == 0"), ("late", "True")):
        await colony.spawn(name, solver(condition))
    assert not (await proved(colony, "early"))[0].proven

    later = await trial(colony, "late", against="first")

    assert (standings(later)["better"], standings(later)["sealed"]) == ("joined", "passed")
    used = await colony.get("/events", kind="sealed.used")
    alphas = [float(event["facts"]["alpha"]) for event in used]
    assert len(alphas) == 2
    assert sum(alphas) < QUICK["gates"]["alpha"]


async def test_an_outage_at_the_end_still_leaves_a_report(start_colony):
    colony = await start_colony(QUICK | {"gateway": {"retries": 0}})
    await colony.add_jobs(numbered_jobs(work=1, sealed=3))
    await colony.spawn("first", solver("False"))
    await colony.spawn("best", solver("True"))
    colony.script.reply = lambda request: Reply(
        "ok", status=503 if "200" in request.text[-5:] else 200
    )

    report, _ = await proved(colony, "best")
    assert (report.best, report.proven) == ("best", False)
    assert "provider failed" in report.notes[0]

    colony.script.reply = lambda request: Reply("ok")
    assert (await proved(colony, "best"))[0].proven
