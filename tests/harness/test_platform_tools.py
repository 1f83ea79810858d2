"""The tools that call the platform, in real sandboxes, and what the owner sees of them."""

import json
import threading
import time
from dataclasses import replace
from decimal import Decimal

import pytest
from aiohttp import web

from lamarck.agents import inbox
from lamarck.episodes import reports
from lamarck.episodes.opening import Errand
from lamarck.scheduler.wakes import schedule_of
from lamarck_boot.scripted import Reply
from lamarck_gateway.models import transcripts
from tests.harness.rig import Turns, call, is_reflection, results, use
from tests.support.jobs import commit, write
from tests.support.web import Site


async def transcript(colony, name):
    episode = max(await colony.get(f"/agents/{name}/episodes"), key=lambda each: each["number"])
    return await colony.db.read(transcripts.read, episode["episode"])


def is_subagent(request):
    return "You are a sub-agent" in request.text


async def test_subagents_work_at_once_with_real_tools_and_show_under_their_parent(colony):
    await colony.spawn("ada")
    together = threading.Barrier(2, timeout=60)
    parent = Turns(call("delegate", tasks=["Count the apples.", "Count the pears."]))

    def script(request):
        if not is_subagent(request):
            return parent(request)
        fruit = "apples" if "apples" in request.text else "pears"
        if results(request):
            return Reply(f"There are {results(request)[0].strip()} {fruit}.")
        together.wait()
        assert "Do it." not in request.text
        return call("shell", command=f"printf {fruit} | tee workspace/{fruit} | wc -c")

    colony.script.reply = script
    episode = await colony.wake("ada", "Do it.")
    assert parent.results == ["## Task 1\nThere are 6 apples.\n\n## Task 2\nThere are 5 pears."]
    assert (await colony.genome("ada"))["workspace/pears"] == "pears"

    entries = await transcript(colony, "ada")
    below = [entry for entry in entries if entry.depth == 1]
    assert {entry.label for entry in below} == {"Count the apples.", "Count the pears."}
    assert {entry.parent for entry in below} == {entries[0].permit}
    assert {(entry.kind, entry.seen) for entry in below} == {
        ("prompt", True),
        ("reply", True),
        ("tool", False),
    }
    costs = [Decimal(entry.data["cost"]) for entry in entries if entry.kind == "reply"]
    assert sum(costs) == Decimal(episode["cost"]) == Decimal((await colony.show("ada"))["spent"])


def endless(request):
    """Dear steps, until it is told that the money is running out."""
    if "Your budget is" in request.text or is_reflection(request):
        return Reply("so far")
    return replace(call("shell", command=f"echo {len(request.text)}"), output_tokens=2000)


@pytest.mark.parametrize("heeds", [True, False], ids=["it winds down", "the gateway stops it"])
async def test_a_subagent_stays_under_its_cap_and_the_parent_goes_on(colony, heeds):
    await colony.spawn("ada")
    if not heeds:
        await use(
            colony,
            "ada",
            call("edit_file", path="harness/guards.py", old="if money is None:", new="if True:"),
        )
    parent = Turns(call("delegate", tasks=["Never stop."], cap=0.04))
    colony.script.reply = lambda request: (
        endless(request) if is_subagent(request) else parent(request)
    )
    assert (await colony.wake("ada", "Do it."))["output"] == "done\n"
    assert "so far" in parent.results[0] or (not heeds and "Unfinished" in parent.results[0])
    replies = [e for e in await transcript(colony, "ada") if e.depth == 1 and e.kind == "reply"]
    assert 0 < sum(Decimal(entry.data["cost"] or 0) for entry in replies) <= Decimal("0.04")
    assert ("refused" not in [entry.status for entry in replies]) == heeds


async def test_it_answers_before_the_episode_cap_is_reached(start_colony):
    colony = await start_colony({"budget": {"per_episode": 0.1}})
    await colony.spawn("ada")
    colony.script.reply = lambda request: replace(endless(request), output_tokens=4000)
    assert (await colony.wake("ada", "Do it."))["output"] == "so far\n"
    statuses = [entry.status for entry in await transcript(colony, "ada") if entry.kind == "reply"]
    assert len(statuses) > 5 and set(statuses) == {"served"}


async def test_calls_from_scripts_and_skills_reach_the_transcript_and_the_audit_trail(colony):
    files = {"skills/s/SKILL.md": "---\nname: s\ndescription: d\n---\n", "skills/s/go.py": "todo()"}
    await colony.spawn("ada", files=files)
    await use(
        colony,
        "ada",
        call("code_run", code="shell('expr 40 + 2')"),
        call("skill", action="run", name="s", script=["go.py"]),
    )
    made = [("shell", "script"), ("code_run", "loop"), ("todo", "skill"), ("skill", "loop")]
    reported = [entry.data for entry in await transcript(colony, "ada") if not entry.seen]
    assert [(each["name"], each["via"]) for each in reported] == made
    assert reported[0]["result"] == "42\n"
    events = await colony.get("/events", kind="tool.reported", after=0)
    assert [(event["text"], event["facts"]["via"]) for event in events] == made


async def test_a_run_cannot_fill_the_audit_trail_with_reports(colony, monkeypatch):
    monkeypatch.setattr(reports, "MAX_PER_RUN", 3)
    await colony.spawn("ada")
    for _ in range(2):
        flood = call("code_run", code="for _ in range(9): todo()\nprint('all ran')")
        assert await use(colony, "ada", flood) == ["all ran\n"]
        kept = [entry.data["name"] for entry in await transcript(colony, "ada") if not entry.seen]
        assert kept == ["todo", "todo", "todo", "(limit)"]
    assert len(await colony.get("/events", kind="tool.reported", after=0)) == 8


async def test_it_searches_its_own_past_and_nobody_elses(colony):
    search = call("past_episodes", query="the key is")
    for name in ("ada", "bea"):
        await colony.spawn(name)
    await use(colony, "ada", call("todo", items=["The key is under the mat."]))
    assert "under the mat" in (await use(colony, "ada", search))[0]
    assert await use(colony, "bea", search) == ["No matches."]


async def test_it_takes_a_job_from_the_board_and_hands_it_in_once(colony):
    await colony.spawn("ada")
    await colony.add_jobs("id,prompt,answer,split\nsums/1,Add 2 and 2.,4,work\n")
    submit = call("submit", answer="4")
    colony.script.reply = turns = Turns(call("jobs"), call("jobs", claim="sums/1"), submit, submit)
    assert (await colony.wake("ada"))["passed"] is True
    assert "sums/1" in turns.results[0]
    assert turns.results[1:3] == ["Add 2 and 2.", "Submitted."]
    assert "409" in turns.results[3]


async def test_the_scheduler_reads_what_the_schedule_tool_writes(colony):
    await colony.spawn("ada")
    task = 'Say "hi": #1 😀\nthen stop'
    said = await use(
        colony,
        "ada",
        call("schedule", action="remove", value="1"),
        call("schedule", action="cron", value="0 9 * * *", task=task),
        call("schedule", action="at", value="2040-01-31T09:00:00Z"),
        call("schedule", action="every", value="often"),
    )
    assert "must match" in said[-1]
    schedule = schedule_of(await colony.parts.genomes.files("ada", None), time.time())
    assert schedule.problem is None
    assert [(wake.kind, wake.when, wake.task) for wake in schedule.wakes] == [
        ("on", "message", None),
        ("cron", "0 9 * * *", task),
        ("at", "2040-01-31T09:00:00Z", None),
    ]


async def test_requests_for_a_host_a_reprieve_and_a_child_arrive(start_colony):
    colony = await start_colony({"population": {"births": {"cooldown_episodes": 0}}})
    await colony.spawn("ada", seed="5")
    said = await use(
        colony,
        "ada",
        call("request_host", host="docs.example", reason="to read"),
        call("appeal", plea="I am close."),
        call("request_child", name="bea", letter="Be careful.", seed=0.5),
    )
    assert not [text for text in said if text.startswith("Error")], said
    assert any("docs.example" in str(flag) for flag in await colony.get("/flags"))
    assert (await colony.show("bea"))["parent"] == "ada"
    assert "Be careful." in [note.text for note in await colony.db.read(inbox.waiting, "bea")]


async def test_it_works_on_a_jobs_files_or_says_that_it_is_blocked(colony, tmp_path):
    repo = tmp_path / "project"
    commit(repo, "Begin", {"notes": ""})
    items = "".join(f"\n## {n}. Make f{n}\n- Check: `test -f f{n}`\n" for n in (1, 2))
    write(repo, {"BACKLOG.md": f"- Test command: `true`\n- Default branch: main\n{items}"})
    await colony.post("/backlogs", path=str(repo / "BACKLOG.md"), bounty="0.25")
    await colony.spawn("ada")

    colony.script.reply = turns = Turns(call("write_file", path="/job/f1", content="made"))
    assert (await colony.parts.waker.wake("ada", Errand(next_job=True))).passed
    assert "files are in /job" in turns.requests[0].text

    colony.script.reply = Turns(call("blocked", tried="a hammer", needs="a key"))
    await colony.parts.waker.wake("ada", Errand(next_job=True))
    [backlog] = await colony.get("/backlogs")
    assert [item["state"] for item in backlog["items"]] == ["accepted", "blocked"]


async def test_it_declares_a_resource_and_destroys_it(start_colony):
    async def serve(request):
        return web.Response(status=404 if "DELETE" in [seen.method for seen in site.seen] else 200)

    async with Site(serve, tls=False) as site:
        colony = await start_colony({"egress": {"allow": [site.host], "private": [site.host]}})
        await colony.spawn("ada")
        recipe = {"name": "bucket", "destroy": {"url": site.url}, "check": {"url": site.url}}
        said = await use(
            colony,
            "ada",
            call("resources", declare=recipe),
            call("resources"),
            lambda request: call("resources", destroy_id=json.loads(results(request)[0])["id"]),
        )
    assert "bucket" in said[1]
    assert said[2] == '{"gone": true}'
