import asyncio
import json
import subprocess
from decimal import Decimal

from tests.support.colony import PUPPET, harness
from tests.support.sandboxes import until

JOBS = "id,prompt,answer,split\nsum,What is 20 + 22?,42,work\nprice,Half of 3?,1.50,work\nhidden,A sealed one,7,sealed\n"
SLEEPER = "ask(); time.sleep(600)"


async def test_a_right_answer_is_paid_once_and_the_verdict_comes_at_the_next_wake(colony):
    await colony.add_jobs(JOBS, bounty="0.25")
    await colony.spawn(
        "ada",
        harness(
            "print(WAKE['task'], WAKE['verdicts'], api('/submit', {'answer': 42}), api('/submit', {'answer': 1})[0])"
        ),
    )

    first = await colony.wake("ada", job="sum")
    again = await colony.wake("ada", job="sum")

    assert first["output"] == "What is 20 + 22? [] (202, {'accepted': True}) 409\n"
    assert (first["passed"], first["earned"]) == (True, "0.25")
    assert "'passed': True" in again["output"]
    assert (again["passed"], again["earned"]) == (True, "0.00")
    assert (await colony.show("ada"))["earned"] == "0.25"
    assert (await colony.get("/ledger/verify"))["ok"]


async def test_a_wrong_answer_earns_nothing_and_frees_the_escrow(colony):
    await colony.add_jobs(JOBS, bounty="0.25")
    await colony.spawn("ada", harness("api('/submit', {'answer': '42 or so'})"))
    episode = await colony.wake("ada", job="sum")
    assert (episode["passed"], episode["earned"]) == (False, "0.00")
    assert (await colony.get("/budget"))["escrow"] == "0.00"


async def test_an_agent_picks_from_a_board_that_holds_only_work(colony):
    await colony.add_jobs(JOBS)
    source = """
        print(sorted(job["id"] for job in WAKE["jobs"]), api("/jobs/hidden/claim", {})[0], api("/jobs/none/claim", {})[0])
        print(api("/jobs/price/claim", {})[1]["task"])
        # As curl would send it: no JSON header, and the number as written.
        urllib.request.urlopen(urllib.request.Request(os.environ["LAMARCK_API"] + "/submit", b'{"answer": 1.50}',
            {"Authorization": "Bearer " + os.environ["LAMARCK_TOKEN"]}))
    """
    await colony.spawn("ada", harness(source))

    episode = await colony.wake("ada")

    assert episode["output"] == "['price', 'sum'] 409 409\nHalf of 3?\n"
    assert (episode["job"], episode["passed"]) == ("price", True)
    refused = await colony.http.post("/agents/ada/wake", json={"job": "hidden"})
    assert refused.status_code == 409
    assert (await colony.show("ada"))["episodes"] == 1


async def test_the_wake_message_carries_knobs_and_survives_a_broken_config(colony):
    files = {
        "harness/harness.yaml": "knobs: {plain: 3, ranged: {value: b, choices: [a, b]}}",
        "config.yaml": "{{",
    }
    await colony.spawn("ada", harness("print(json.dumps(WAKE))"), files)
    await colony.post("/agents/ada/messages", text="Good morning")

    message = json.loads((await colony.wake("ada", "Do this"))["output"])

    assert (message["mode"], message["task"]) == ("episode", "Do this")
    assert message["knobs"] == {"plain": 3, "ranged": "b"}
    assert message["scoreboard"]["balance"] == (await colony.show("ada"))["balance"]
    assert [item["kind"] for item in message["inbox"]][-2:] == ["message", "problem"]


async def test_private_files_last_between_episodes_and_never_enter_git(colony):
    await colony.spawn("ada", PUPPET)
    await colony.wake(
        "ada",
        "os.makedirs('workspace/.private', exist_ok=True); Path('workspace/.private/diary').write_text('dear diary'); Path('workspace/open').write_text('for all')",
    )

    episode = await colony.wake("ada", "print(Path('workspace/.private/diary').read_text())")

    assert episode["output"] == "dear diary\n"
    git = ["git", "-C", colony.folder.genomes]
    objects = subprocess.check_output([*git, "cat-file", "--batch-all-objects", "--batch"])
    assert b"for all" in objects
    assert b"dear diary" not in objects
    subprocess.run([*git, "fsck", "--strict"], check=True, capture_output=True)
    assert (
        subprocess.check_output([*git, "log", "--format=%s", "-2", "ada"])
        == b"Episode ada.2\nEpisode ada.1\n"
    )


async def test_wakes_of_one_agent_take_turns_and_lose_nothing(colony):
    await colony.spawn("ada", PUPPET, {"MEMORY.md": ""})
    await asyncio.gather(
        *(colony.wake("ada", "open('MEMORY.md', 'a').write('x')") for _ in range(4))
    )
    assert (await colony.genome("ada"))["MEMORY.md"] == "xxxx"


async def test_a_subagent_spends_the_same_wallet_under_its_own_cap(colony):
    await colony.spawn("ada", PUPPET)
    episode = await colony.wake(
        "ada",
        """
        poor, rich = (api("/subagents", {"name": "helper", "cap": cap})[1]["token"] for cap in ("0.000001", "0.01"))
        print(chat(token=poor)[0], chat(token=rich)[0], api("/scoreboard")[1]["episode_spent"])
        """,
    )
    assert episode["output"] == f"402 200 {episode['cost']}\n"
    assert Decimal(episode["cost"]) > 0


async def test_suspending_stops_the_episode_and_blames_nobody(each_colony):
    await each_colony.spawn("ada", PUPPET)
    await each_colony.spawn("bo", PUPPET)
    waking = asyncio.create_task(each_colony.wake("ada", SLEEPER))
    await until(lambda: each_colony.model.requests)

    await each_colony.post("/agents/ada/suspend")

    assert (await waking)["status"] == "stopped"
    assert (await each_colony.http.post("/agents/ada/wake", json={})).status_code == 409
    assert (await each_colony.wake("bo"))["status"] == "ok"
    await each_colony.post("/agents/ada/resume")
    assert (await each_colony.wake("ada"))["harness"] == "current"


async def test_an_agent_s_requests_are_bounded(colony, monkeypatch):
    # A rate that even a loaded machine passes.
    monkeypatch.setattr("lamarck.api.agent.app.REQUESTS_PER_SECOND", 0.01)
    monkeypatch.setattr("lamarck.api.agent.app.BURST", 20)
    await colony.spawn("ada", PUPPET)
    episode = await colony.wake(
        "ada",
        """
        print(api("/edits", {"reason": "nul \\x00 and half a pair \\ud800"})[0] in (202, 422))
        print(api("/reports", {"name": "x", "result": "y" * 2_200_000})[0])
        print(api("/submit", {"answer": "no job"})[0], api("/agents", {"name": "forged"})[0])
        print(sorted({api("/nothing")[0] for _ in range(30)}))
        """,
    )
    assert episode["output"] == "True\n413\n404 404\n[404, 429]\n"


async def test_reverting_restores_files_and_keeps_the_lessons(colony):
    await colony.spawn("ada", PUPPET, {"MEMORY.md": "first"})
    [birth] = await colony.get("/agents/ada/genome/versions")
    await colony.wake(
        "ada", "Path('MEMORY.md').write_text('second'); open('LESSONS.md', 'a').write('a lesson')"
    )
    assert "+second" in (await colony.get("/agents/ada/genome/diff", against="birth"))["diff"]

    await colony.post("/agents/ada/genome/revert", version=birth["version"][:8])

    genome = await colony.genome("ada")
    assert genome["MEMORY.md"] == "first"
    assert "a lesson" in genome["LESSONS.md"]
    assert len(await colony.get("/agents/ada/genome/versions")) == 3
