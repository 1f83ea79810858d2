"""One subject on real jobs, in real sandboxes."""

import json

import pytest

from lamarck.gates.stage import Interrupted
from lamarck.gates.subjects import Subject
from lamarck.genomes.template import founder_genome
from lamarck.jobs import catalogue
from lamarck.jobs.records import Split
from lamarck_boot.scripted import Reply
from lamarck_boot.tree import File
from lamarck_ledger.money.accounts import TREASURY, standing
from tests.harness.wheels import package_site
from tests.support.colony import harness
from tests.support.jobs import editing, write
from tests.support.trials import numbered_jobs, solver


def subject(main, **options):
    return Subject.of(
        "subject", founder_genome({"harness/main.py": File(main.encode())}), **options
    )


async def jobs_of(colony, split):
    return await colony.db.read(catalogue.of_split, split)


async def test_each_job_gets_a_pass_and_a_cost_and_is_paid_for_once(colony):
    await colony.add_jobs(numbered_jobs(sealed=4))
    bench, jobs = colony.parts.proof.bench, await jobs_of(colony, Split.SEALED)

    runs = await bench.run(subject(solver("n % 2")), jobs)

    assert [run.passed for run in runs] == [False, True, False, True]
    treasury = await colony.db.read(standing, TREASURY)
    assert treasury.spent == sum(run.cost for run in runs) > 0
    assert await bench.run(subject(solver("n % 2")), jobs) == runs
    assert len(colony.model.requests) == 4
    await bench.run(subject(solver("n % 2")), jobs[:1], attempt=1)
    assert len(colony.model.requests) == 5


LOOK_AROUND = harness("""
calls = [("/jobs", None), ("/episodes?q=x", None), ("/resources", None), ("/edits", {"reason": "x"}),
         ("/submit", {"answer": 1}), ("/submit", {"answer": 2}), ("/blocked", {"tried": "a", "needs": "b"})]
try:
    proxy = urllib.request.ProxyHandler({"http": os.environ["HTTP_PROXY"]})
    urllib.request.build_opener(proxy).open("http://localhost:9/")
except urllib.error.HTTPError as refusal:
    egress = [refusal.code, refusal.read().decode()]
ask(json.dumps({
    "wake": sorted(WAKE), "mode": WAKE["mode"], "episode": WAKE["episode"], "job": WAKE["job"],
    "scoreboard": sorted(WAKE["scoreboard"]), "live": sorted(api("/scoreboard")[1]),
    "variables": sorted(os.environ), "egress": egress,
    "api": [api(*call)[0] for call in calls], "said": "trial" in json.dumps([WAKE, dict(os.environ)]),
}))
""")


async def test_a_trial_looks_like_a_founders_first_episode(colony):
    await colony.add_jobs(numbered_jobs(work=1))
    await colony.spawn("ada", LOOK_AROUND)

    await colony.parts.proof.bench.run(subject(LOOK_AROUND), await jobs_of(colony, Split.WORK))
    await colony.wake("ada", job="work-0")

    on_trial, for_real = (
        json.loads(request.body["messages"][-1]["content"]) for request in colony.model.requests
    )
    assert on_trial == for_real


async def test_an_outage_is_no_result_but_a_crash_is_a_failure(start_colony):
    colony = await start_colony({"gateway": {"retries": 0}})
    await colony.add_jobs(numbered_jobs(gate=1))
    bench, jobs = colony.parts.proof.bench, await jobs_of(colony, Split.GATE)
    colony.script.reply = lambda request: Reply(status=503)

    with pytest.raises(Interrupted, match="provider failed"):
        await bench.run(subject(solver("True")), jobs)
    handed_in_first = harness('api("/submit", {"answer": 1000})\nask("and now?")')
    with pytest.raises(Interrupted, match="provider failed"):
        await bench.run(subject(handed_in_first), jobs)

    colony.script.reply = lambda request: Reply("back")
    assert (await bench.run(subject(solver("True")), jobs))[0].passed
    assert not (await bench.run(subject(solver("1 / 0")), jobs))[0].passed


async def test_an_empty_treasury_is_no_result_but_the_episode_cap_is_a_failure(start_colony):
    spender = subject(harness("while True: ask('x' * 3000)"))
    poor = await start_colony({"budget": {"total": 0.005, "per_episode": 1}})
    capped = await start_colony({"budget": {"per_episode": 0.005}})
    for colony in (poor, capped):
        await colony.add_jobs(numbered_jobs(gate=1))
    jobs = await jobs_of(poor, Split.GATE)

    with pytest.raises(Interrupted, match=r"budget\.total"):
        await poor.parts.proof.bench.run(spender, jobs)
    assert not (await capped.parts.proof.bench.run(spender, jobs))[0].passed


async def test_a_reply_that_the_last_of_the_money_cut_off_is_no_result(start_colony):
    poor = await start_colony({"budget": {"total": 0.005, "per_episode": 1}})
    await poor.add_jobs(numbered_jobs(gate=2))
    bench, jobs = poor.parts.proof.bench, await jobs_of(poor, Split.GATE)
    prompt = Subject("prompt", {"P": File(b"Repeat.")}, prompt="P")

    poor.script.reply = lambda request: Reply("wrong, and whole")
    assert not (await bench.run(prompt, jobs[:1]))[0].passed

    poor.script.reply = lambda request: Reply("10", cut_off=True)
    with pytest.raises(Interrupted, match=r"budget\.total"):
        await bench.run(prompt, jobs[1:])


async def test_a_job_with_files_is_judged_by_its_diff(colony, tmp_path):
    texts = {"instruction.md": "Do it.", "job.toml": "command = 'test -f done'"}
    await colony.post("/jobs/folders", path=str(write(tmp_path / "job", texts)), split="sealed")
    sides = (subject(harness(editing({name: "x"}))) for name in ("done", "other"))

    ((right, wrong),) = await colony.parts.proof.bench.pairs(
        *sides, await jobs_of(colony, Split.SEALED)
    )

    assert (right.passed, wrong.passed) == (True, False)


@pytest.mark.slow
async def test_packages_are_fetched_once_and_the_task_itself_has_no_network(colony):
    await colony.add_jobs(numbered_jobs(sealed=2))
    async with package_site(colony, "six") as (site, files):
        reach = f"try: urllib.request.urlopen('{site.url}/')\nexcept OSError: n = -n"
        genome = {
            "harness/main.py": solver("n < 0", f"import six\n{reach}").replace(
                '"answer": n', '"answer": -n'
            )
        }
        needy = Subject.of("needy", {p: File(t.encode()) for p, t in (genome | files).items()})
        bench, jobs = colony.parts.proof.bench, await jobs_of(colony, Split.SEALED)

        first = await bench.run(needy, jobs[:1])
        fetched = len(site.seen)
        second = await bench.run(needy, jobs[1:])

    assert [run.passed for run in (*first, *second)] == [True, True]
    assert len(site.seen) == fetched > 0


async def test_an_agent_cannot_use_the_stand_in(colony):
    await colony.spawn("ada", harness('print(api("/trial/jobs")[0], api("/jobs")[0])'))

    assert (await colony.wake("ada", "look"))["output"].split() == ["404", "200"]
