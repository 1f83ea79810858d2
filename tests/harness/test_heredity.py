"""The reference harness changes itself, in real sandboxes."""

import json

from lamarck_boot.scripted import Reply
from tests.harness.rig import Turns, call, is_reflection, use
from tests.support.colony import harness

TOOL = 'def reverse(text: str) -> str:\n    """Reverse a text."""\n    return text[::-1]\n'
PATCH = {
    "reason": "to be brief",
    "edits": [{"path": "harness/prompts/system.md", "old": "# How you work", "new": "# Be brief"}],
}


def jobs(*rows):
    return "id,prompt,answer,split\n" + "".join(f"{','.join(row)},work\n" for row in rows)


async def test_a_tool_is_written_used_at_the_next_wake_and_inherited(each_colony):
    colony, reverse = each_colony, call("reverse", text="drawer")
    await colony.spawn("ada")
    await colony.spawn("stranger")
    write = call("write_file", path="harness/tools/reverse.py", content=TOOL)
    _, too_soon = await use(colony, "ada", write, reverse)
    assert "no tool named" in too_soon

    assert await use(colony, "ada", reverse) == ["reward"]
    await colony.spawn("bea", parent="ada")
    assert await use(colony, "bea", reverse) == ["reward"]
    assert "no tool named" in (await use(colony, "stranger", reverse))[0]


async def test_an_agent_replaces_its_whole_loop(each_colony):
    colony = each_colony
    await colony.spawn("ada")
    new = harness("print('new loop:', ask(WAKE['task']))")
    said = await use(
        colony,
        "ada",
        call("write_file", path="workspace/main.py", content=new),
        call("shell", command="rm -r harness/* && mv workspace/main.py harness/"),
        call("self_test"),
    )
    assert said[-1] == "The self-test passed."

    colony.script.reply = lambda request: Reply("hello")
    episode = await colony.wake("ada", "Greet.")
    assert (episode["harness"], episode["output"]) == ("current", "new loop: hello\n")
    assert [path for path in await colony.genome("ada") if path.startswith("harness/")] == [
        "harness/main.py"
    ]


async def test_it_reads_a_failed_self_test_and_a_bad_patch_is_undone(colony):
    await colony.spawn("ada")
    before = await colony.genome("ada")

    def patch(path, old, new):
        return call("harness_patch", reason="why", edits=[{"path": path, "old": old, "new": new}])

    broken, outside, large = await use(
        colony,
        "ada",
        patch("harness/main.py", "os.chdir(GENOME)", "os.chdir(GNOME)"),
        patch("harness/../SOUL.md", "Soul", "Sole"),
        patch("harness/notes.md", "", "line\n" * 200),
    )
    assert "NameError: name 'GNOME'" in broken
    assert "not under harness/" in outside
    assert "the limit is 150" in large
    after = await colony.genome("ada")
    assert all(after[path] == before[path] for path in ("harness/main.py", "SOUL.md"))
    assert "harness/notes.md" not in after


async def test_reflection_sees_the_verdict_and_keeps_what_it_learns(colony):
    await colony.spawn("ada")
    await colony.add_jobs(jobs(("sum", "Add 2 and 2.", "4")))
    colony.script.reply = Turns(Reply("five"))
    assert (await colony.wake("ada", job="sum"))["passed"] is False

    skill = {"name": "adding", "description": "For sums.", "body": "Count."}
    learnt = {
        "lessons": ["Use digits."],
        "memory": ["I add badly."],
        "skills": [skill],
        "harness_patch": PATCH,
    }
    await use(colony, "ada", reflection=f"Here it is: {json.dumps(learnt)}")
    [reflection] = filter(is_reflection, colony.model.requests)
    assert "Failed: " in reflection.text and "answer: five" in reflection.text
    assert "to be brief" in [
        each["edit_reason"] for each in await colony.get("/agents/ada/episodes")
    ]

    await use(colony, "ada")
    told = colony.script.reply.requests[0].text
    assert all(
        text in told for text in ("Use digits.", "I add badly.", "adding: For sums.", "# Be brief")
    )


async def test_a_patch_from_reflection_waits_when_edits_are_held(start_colony):
    colony = await start_colony({"harness": {"auto_apply_patches": False}})
    await colony.spawn("ada")
    await use(colony, "ada", call("todo"), reflection=json.dumps({"harness_patch": PATCH}))
    await use(colony, "ada")
    assert "# Be brief" not in colony.script.reply.requests[0].text

    [flag] = await colony.get("/flags")
    await colony.post("/agents/ada/genome/approve", version=flag["facts"]["version"])
    await use(colony, "ada")
    assert "# Be brief" in colony.script.reply.requests[0].text


async def test_a_skill_shows_how_jobs_went_with_it(colony):
    await colony.spawn("ada")
    await colony.add_jobs(jobs(("sum", "Add 2 and 2.", "4")))
    colony.script.reply = Turns(call("skill", action="read", name="edit-harness"), Reply("4"))
    await colony.wake("ada", job="sum")
    await use(colony, "ada")
    assert "(passed 1 of 1 jobs)" in colony.script.reply.requests[0].text


async def test_one_short_call_a_job_and_passed_solutions_become_inherited_examples(colony):
    await colony.spawn("eve")
    files = {
        path: text
        for path, text in (await colony.genome("eve")).items()
        if path.startswith("harness/")
    }
    files["harness/harness.yaml"] = "knobs: {approach: expression, examples: 4}"
    await colony.spawn("ada", files=files)
    await colony.add_jobs(
        jobs(("a", "Multiply 6 by 7.", "42"), ("b", "Halve 8.", "4"), ("c", "Square 3.", "9"))
    )
    for job, line, passed in (
        ("a", "6 * 7)", True),
        ("b", "8 * 2)", False),
        ("c", "3 ** 2)", True),
    ):
        colony.script.reply = lambda request, line=line: Reply(line)
        assert (await colony.wake("ada", job=job))["passed"] is passed
    assert [request.output_cap for request in colony.model.requests] == [64] * 3
    assert colony.model.requests[0].body["messages"][-1]["content"].endswith("print(")

    await colony.spawn("bea", parent="ada")
    await colony.wake("bea", "Negate 1.")
    told = colony.model.requests[-1].text
    assert "Multiply 6 by 7." in told and "print(6 * 7)" in told
    assert "Halve" not in told
