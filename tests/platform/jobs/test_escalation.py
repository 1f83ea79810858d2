import itertools
from decimal import Decimal

import pytest

from lamarck_boot.scripted import Reply
from tests.support.colony import KEY_VARIABLE, harness

# It would answer wrongly if an earlier run had left anything behind.
CAREFUL = harness("""
    stale = os.path.exists('mark') or WAKE['verdicts']
    Path('mark').touch()
    api('/submit', {'answer': 'stale' if stale else ask(WAKE['task'])})
""")


@pytest.fixture
async def ladder(start_colony, model):
    small = {
        "base_url": f"{model.url}/v1",
        "name": "small",
        "key_env": KEY_VARIABLE,
        "price": {"input": 0.1, "output": 0.2},
    }
    colony = await start_colony({"models": {"small": small}, "gateway": {"retries": 0}})
    await colony.add_jobs(
        "id,prompt,answer\neasy,EASY,1\nlucky,LUCKY,1\nhard,HARD,1\nnever,NEVER,2"
    )
    await colony.spawn("ada", CAREFUL)
    return colony


async def test_the_dearer_model_gets_only_what_the_checker_rejected(ladder, script):
    luck = itertools.count()

    def reply(request):
        if request.body["model"] != "small" or "EASY" in repr(request):
            return Reply("1")
        return Reply(str(next(luck)) if "LUCKY" in repr(request) else "0")

    script.reply = reply
    report = await ladder.post("/jobs/escalate", agent="ada", tries=5)
    tiers = [(t["model"], t["jobs"], t["runs"], t["solved"]) for t in report["tiers"]]
    assert tiers == [("small", 4, 7, 2), ("default", 2, 3, 1)]
    assert {job["job"]: job["solved_by"] for job in report["jobs"]} == {
        "easy": "small",
        "lucky": "small",
        "hard": "default",
        "never": None,
    }
    spent = sum(Decimal(tier["cost"]) for tier in report["tiers"])
    assert spent > 0 and abs(Decimal(report["cost_per_solved"]) * 3 - spent) < Decimal("1e-8")
    assert {job["status"] for job in await ladder.get("/jobs")} == {"open"}


async def test_an_outage_is_not_a_rejection(ladder, script):
    script.reply = lambda request: (
        Reply(status=500) if request.body["model"] == "small" else Reply("1")
    )
    report = await ladder.post("/jobs/escalate", agent="ada", jobs=["easy"])
    assert "provider failed" in report["stopped"]
    assert report["tiers"][1]["runs"] == 0
