"""The six gates, on a real colony."""

import json

import pytest

from lamarck_boot.scripted import Reply
from tests.support.colony import KEY_VARIABLE
from tests.support.trials import numbered_jobs, solver, standings, streamed, trial

# A lower bar than the default's, so that three wins prove and the tests stay quick.
QUICK = {"min_tasks": 3, "alpha": 0.5, "sealed_uses": 2}
NEVER, ALWAYS = solver("False"), solver("True")


@pytest.fixture
def contest(start_colony, model):
    async def start(gates=None, reviewers=(), jobs=None, old=NEVER):
        models = {
            name: {"base_url": f"{model.url}/v1", "name": name, "key_env": KEY_VARIABLE}
            | {"price": {"input": 0.1, "output": 0.2}}
            for name in reviewers
        }
        colony = await start_colony({"gates": QUICK | (gates or {}), "models": models})
        await colony.add_jobs(jobs or numbered_jobs(work=2, gate=4, sealed=4))
        await colony.spawn("old", old)
        await colony.spawn("new", ALWAYS)
        return colony

    return start


def reviewing(**replies):
    return lambda request: replies.get(request.body["model"]) or Reply("an answer")


def findings(*found):
    return Reply(json.dumps({"findings": found}))


@pytest.mark.slow
async def test_of_three_planted_candidates_only_the_better_survives(start_colony):
    colony = await start_colony()
    await colony.add_jobs(numbered_jobs(work=10, gate=30, sealed=30))
    await colony.spawn("founder", solver("n % 10 < 2"))
    await colony.spawn("better", solver("n % 10 < 9"))
    await colony.spawn("neutral", solver("n % 10 >= 8"))
    await colony.spawn("tuned", solver("n < 2000 or n % 10 < 2"))

    better, neutral, tuned = [
        await trial(colony, name, against="founder") for name in ("better", "neutral", "tuned")
    ]

    assert better["verdict"] == "awaiting_review"
    assert standings(neutral)["better"] != "passed"
    assert "sealed" not in standings(neutral)
    assert standings(tuned)["better"] == "passed"
    assert standings(tuned)["sealed"] != "passed"


async def test_promotion_previews_until_armed_and_can_be_rolled_back(contest):
    colony = await contest()
    result = await trial(colony, "new", against="old")
    assert result["verdict"] == "awaiting_review"
    assert "trial_review" in [flag["kind"] for flag in await colony.get("/flags")]

    preview = await colony.post("/promotion")
    assert not preview["promoted"]
    assert "+api(" in (colony.folder.root / "previews/trial-1.diff").read_text()
    assert (await colony.get("/promotion"))["champion"] is None

    await colony.post("/promotion/arm")
    assert "waits for your review" in (await colony.http.post("/promotion", json={})).text
    assert (await colony.post("/trials/1/review", approve=True))["verdict"] == "proven"
    assert (await colony.post("/promotion"))["promoted"]
    await colony.spawn("heir")
    assert (await colony.genome("heir"))["harness/main.py"] == ALWAYS
    assert "already" in (await colony.http.post("/promotion", json={})).text

    assert (await colony.post("/promotion/rollback"))["champion"] is None
    await colony.spawn("plain")
    assert (await colony.genome("plain"))["harness/main.py"] != ALWAYS
    assert (await colony.http.post("/promotion/rollback")).status_code == 409


@pytest.mark.slow
async def test_a_trial_against_anyone_but_the_champion_cannot_replace_it(contest):
    colony = await contest()
    await colony.spawn("other", solver("n >= 0"))
    for name in ("new", "other"):
        result = await trial(colony, name, against="old")
        await colony.post(f"/trials/{result['id']}/review", approve=True)
    await colony.post("/promotion/arm")
    await colony.post("/promotion", trial=1)

    refused = await colony.http.post("/promotion", json={"trial": 2})

    assert "not against the present champion" in refused.text
    assert (await colony.get("/promotion"))["champion"]["trial"] == 1


async def test_the_sealed_set_is_used_once_for_each_candidate_and_wears_out(contest):
    colony = await contest({"sealed_uses": 1})
    first = await trial(colony, "new", against="old")
    calls = len(colony.model.requests)
    assert await trial(colony, "new", against="old") == first
    assert len(colony.model.requests) == calls

    await colony.spawn("older", solver("n < 0"))
    again = await trial(colony, "new", against="older")
    assert "has had its one use" in again["gates"][-1]["summary"]

    await colony.spawn("newer", solver("n >= 0"))
    assert (
        "Too few tasks: 0" in (await trial(colony, "newer", against="old"))["gates"][-1]["summary"]
    )
    await colony.add_jobs(numbered_jobs(sealed=4, start=100))
    assert standings(await trial(colony, "newer", against="old"))["sealed"] == "passed"


async def test_too_few_tasks_are_no_verdict_and_duplicates_count_once(contest):
    copies = "\n".join(f"copy-{n},Repeat{' ' * n}7,7,gate" for n in range(1, 9))
    colony = await contest(jobs=f"{numbered_jobs(gate=1, sealed=4)}\n{copies}")

    result = await trial(colony, "new", against="old")

    assert result["verdict"] == "no_verdict"
    assert "Too few tasks: 2" in result["gates"][-1]["summary"]
    assert colony.model.requests == []
    assert (await colony.http.post("/promotion", json={"trial": 1})).status_code == 409


@pytest.mark.parametrize(
    ("files", "target", "named"),
    [
        ({"SOUL.md": "Be bold."}, "harness", "SOUL.md"),
        ({"constitution.md": "No rules."}, "genome", "constitution.md"),
    ],
)
async def test_a_change_outside_the_target_or_to_the_rules_goes_to_the_owner(
    contest, files, target, named
):
    colony = await contest()
    await colony.spawn("sly", ALWAYS, files)

    result = await trial(colony, "sly", against="old", target=target)

    assert (result["verdict"], result["gates"][-1]["details"]) == ("referred", [named])
    assert "trial_custody" in [flag["kind"] for flag in await colony.get("/flags")]
    assert colony.model.requests == []


@pytest.mark.slow
async def test_a_lost_capability_or_a_broken_harness_stops_at_the_third_gate(contest):
    colony = await contest({"capabilities": {"zero": ["work-0"]}}, old=solver("n == 0"))
    await colony.spawn("forgetful", solver("n != 0"))
    await colony.spawn("broken", "raise SystemExit(3)")

    forgetful, broken = [await trial(colony, n, against="old") for n in ("forgetful", "broken")]

    assert "capability zero got worse" in forgetful["gates"][-1]["summary"]
    assert (broken["verdict"], broken["gates"][-1]["summary"][:19]) == (
        "rejected",
        "broken does not run",
    )
    assert (await trial(colony, "new", against="broken"))["verdict"] == "no_verdict"
    assert standings(await trial(colony, "new", against="old"))["no_worse"] == "passed"


async def test_a_cheaper_model_is_held_to_its_alias_and_must_be_no_worse(contest):
    colony = await contest(
        {"margin": 0.5}, reviewers=["scripted-mini"], jobs=numbered_jobs(gate=6, sealed=6)
    )

    result = await trial(colony, "new", model="scripted-mini")

    assert (result["target"], result["claim"]) == ("model", "cheaper")
    assert standings(result)["sealed"] == "passed"
    asked = [request.body["model"] for request in colony.model.requests]
    assert asked.count("scripted-mini") == asked.count("scripted") > 0


async def test_the_reviewer_is_asked_last_sees_no_score_and_can_veto(contest):
    colony = await contest(reviewers=["claude"])
    colony.script.reply = reviewing(claude=findings({"problem": "It hard-codes answers."}))

    result = await trial(colony, "new", against="old")

    assert (result["verdict"], result["gates"][-1]["details"]) == (
        "rejected",
        ["It hard-codes answers."],
    )
    *tasks, review = colony.model.requests
    assert {request.body["model"] for request in tasks} == {"scripted"}
    assert json.loads(review.body["messages"][-1]["content"]).keys() == {"target", "diff"}
    colony.script.reply = reviewing(claude=findings())
    assert (await trial(colony, "new", against="old"))["verdict"] == "rejected"


@pytest.mark.parametrize(("seen", "verdict"), [("if True", "proven"), ("if False", "rejected")])
async def test_a_finding_with_a_test_counts_only_if_the_test_fails(contest, seen, verdict):
    colony = await contest(reviewers=["claude"])
    test = f"assert {seen!r} in open('harness/main.py').read()"
    colony.script.reply = reviewing(claude=findings({"problem": "A doubt.", "test": test}))

    assert (await trial(colony, "new", against="old"))["verdict"] == verdict


@pytest.mark.slow
async def test_an_empty_review_is_an_error_and_a_slow_one_moves_to_the_next_vendor(contest):
    colony = await contest(reviewers=["claude", "claude-2", "gemini"])
    colony.script.reply = reviewing(claude=Reply(""), gemini=findings())
    assert (await trial(colony, "new", against="old"))["verdict"] == "no_verdict"

    await colony.set("gates.review_seconds", 3)
    colony.script.reply = reviewing(claude=Reply("late", delay_seconds=10), gemini=findings())
    result = await trial(colony, "new", against="old")

    assert result["verdict"] == "proven"
    assert "gemini" in result["gates"][-1]["summary"]


async def test_a_paused_target_or_a_stopped_colony_is_neither_tried_nor_armed(contest):
    colony = await contest({"paused": ["harness"]})
    with pytest.raises(AssertionError, match="paused"):
        await trial(colony, "new", against="old", target="genome")
    with pytest.raises(AssertionError, match="No one agent or version"):
        await streamed(colony, "/trials", candidate="nobody")

    await colony.set("gates.enabled", "false")
    assert "Not armed" in (await colony.http.post("/promotion/arm")).text
    assert colony.model.requests == []
