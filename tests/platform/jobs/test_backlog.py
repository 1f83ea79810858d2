import asyncio

import pytest

from lamarck.episodes.opening import Errand
from lamarck_boot.scripted import Reply
from tests.support.colony import harness
from tests.support.jobs import commit, editing, git, write
from tests.support.life import run

TESTS = """\
import unittest, calc
class T(unittest.TestCase):
    def test_one(self): self.assertEqual(calc.ONE, 1)
    def test_old(self): self.fail()
"""
HEADER = """\
- Test command: `python3 -m unittest`
- Default branch: main
- Known failures: `test_calc.T.test_old`
- Hard rules: Be brief.
- Never change: `.github`
- Attempts: 2
"""
# Does as the test's model says.
DRIVEN = harness("print(WAKE['task'])\nexec(ask())")


def item(number, *more):
    return "\n".join([f"\n## {number}. Make f{number}", f"- Check: `test -f f{number}`", *more, ""])


class Project:
    def __init__(self, colony, repo):
        self.colony, self.repo = colony, repo

    async def follow(self, *parts):
        write(self.repo, {"BACKLOG.md": HEADER + "".join(parts)})
        return await self.colony.post(
            "/backlogs", path=str(self.repo / "BACKLOG.md"), bounty="0.25"
        )

    async def work(self, code):
        self.colony.script.reply = lambda request: Reply(
            code if isinstance(code, str) else editing(code)
        )
        return await self.colony.parts.waker.wake("ada", Errand(next_job=True))

    async def items(self):
        return {each["number"]: each for each in (await self.colony.get("/backlogs"))[0]["items"]}

    async def states(self):
        return [each["state"] for each in (await self.items()).values()]

    def git(self, *arguments):
        return git(self.repo, *arguments)


@pytest.fixture
async def project(colony, tmp_path):
    repo = tmp_path / "calc"
    commit(
        repo,
        "Begin",
        {"calc.py": "ONE = 1\n", "test_calc.py": TESTS, "notes": "", ".gitignore": "*.log\n"},
    )
    await colony.spawn("ada", DRIVEN)
    return Project(colony, repo)


async def test_items_go_lowest_first_and_come_back_as_stacked_branches(project):
    head = project.git("rev-parse", "main")
    await project.follow(
        item(3), item(1, "- Gate: human"), item(2, "- Depends on: 3"), item(4, "- Depends on: 1")
    )
    assert await project.states() == ["gated", "waiting", "offered", "waiting"]
    episode = await project.work({"f3": "", "run.log": ""})
    assert episode.passed and "Be brief." in episode.output
    assert (await project.work("assert os.path.exists('/job/f3')\n" + editing({"f2": ""}))).passed
    assert (await project.work("pass")).job is None

    assert await project.states() == ["gated", "accepted", "accepted", "waiting"]
    assert project.git("log", "--format=%s", "lamarck/2-make-f2").split("\n") == [
        "Make f2",
        "Make f3",
        "Begin",
    ]
    assert project.git("diff", "--name-only", "main", "lamarck/2-make-f2") == "f2\nf3"
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (
        head,
        "?? BACKLOG.md",
    )
    assert float((await project.colony.show("ada"))["earned"]) == 0.5
    project.git("fsck", "--strict")


async def test_the_file_is_read_again_at_each_turn(project):
    await project.follow(item(1), item(2))
    write(project.repo, {"BACKLOG.md": HEADER + item(1, "- Gate: human") + item(2)})
    assert "Make f2" in (await project.work("pass")).task
    write(project.repo, {"BACKLOG.md": HEADER + item(1, "- Gaet: human") + item(2)})
    assert (await project.work("pass")).job is None
    assert "Gaet" in (await project.colony.get("/backlogs"))[0]["problem"]
    write(project.repo, {"BACKLOG.md": HEADER + item(1, "- Gate: approved") + item(2)})
    assert "Make f1" in (await project.work("pass")).task


async def test_accepted_work_waits_while_the_file_is_broken_and_survives_a_restart(project):
    await project.follow(item(1))

    def reply(request):
        (project.repo / "BACKLOG.md").unlink()
        return Reply(editing({"f1": ""}))

    project.colony.script.reply = reply
    assert (await project.colony.parts.waker.wake("ada", Errand(next_job=True))).passed
    await project.colony.post("/backlogs/forget", path=str(project.repo / "BACKLOG.md"))
    await project.colony.stop()
    await project.colony.start()
    await project.follow(item(1))
    assert await project.states() == ["accepted"]
    project.git("branch", "-D", "lamarck/1-make-f1")
    assert await project.states() == ["held"]


async def test_one_item_is_worked_at_a_time(project):
    await project.follow(item(1), item(2))
    await project.colony.spawn("bob", harness("pass"))
    waiting = asyncio.create_task(project.work("time.sleep(280)"))
    while await project.states() != ["working", "ready"]:
        await asyncio.sleep(0.05)
    assert (await project.colony.parts.waker.wake("bob", Errand(next_job=True))).job is None
    await project.colony.post("/agents/ada/suspend")
    await waiting
    assert await project.states() == ["offered", "ready"]


async def test_the_report_lists_the_stops_and_why(project):
    idle, unchecked = "\n## 3. Idle\nCheck: `true`\n", "\n## 4. Vague\n"
    await project.follow(item(1), item(2), idle, unchecked, item(5, "- Status: on ice"))
    await project.work(
        "assert api('/blocked', {'tried': 'a hammer', 'needs': 'a key'})[0] == 202\n"
        + editing({"f1": ""})
    )
    await project.work({"f2": "", "calc.py": "ONE = 2", "test_calc.py": ""})
    retry = await project.work({"f2": "", "BACKLOG.md": "Merge: yes"})
    assert "test_one" in retry.task
    items = await project.items()
    assert await project.states() == ["blocked", "failed", "unfit", "unfit", "held"]
    words = [
        "Tried: a hammer\nNeeds: a key",
        "may not be changed",
        "before any work",
        "no Check",
        "on ice",
    ]
    assert all(word in each["why"] for word, each in zip(words, items.values(), strict=True)), items
    assert project.git("branch", "--format=%(refname:short)") == "main"

    write(project.repo, {"BACKLOG.md": HEADER + item(1, "The key is under the mat.")})
    assert (await project.work({"f1": ""})).passed


async def test_a_merge_runs_no_hook_and_keeps_the_owners_edits(project, tmp_path):
    for hook in ("post-checkout", "post-merge", "reference-transaction", "post-index-change"):
        write(project.repo, {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {tmp_path}/hooked"})
        (project.repo / ".git/hooks" / hook).chmod(0o755)
    write(project.repo, {"notes": "mine", "staged": "mine"})
    project.git("add", "staged")
    await project.follow("- Merge: yes\n", item(1), item(2))

    await project.work({"f1": "new"})
    assert (project.repo / "f1").read_text() == "new"
    await project.work({"f2": "", "notes": "theirs"})
    assert await project.states() == ["merged", "accepted"]
    assert "notes has changes that are not committed" in (await project.items())[2]["why"]
    assert project.git("status", "--porcelain") == " M notes\nA  staged\n?? BACKLOG.md"
    assert (project.repo / "notes").read_text() == "mine"
    assert not (tmp_path / "hooked").exists()


async def test_a_merge_needs_the_checks_to_pass_with_what_was_committed_meanwhile(project):
    await project.follow("- Merge: yes\n", item(1))

    def reply(request):
        commit(
            project.repo, "Forbid f1", {"test_f1.py": "import os\nassert not os.path.exists('f1')"}
        )
        return Reply(editing({"f1": ""}))

    project.colony.script.reply = reply
    assert (await project.colony.parts.waker.wake("ada", Errand(next_job=True))).passed
    assert "fail on a rerun" in (await project.items())[1]["why"]
    assert project.git("log", "-1", "--format=%s", "main") == "Forbid f1"


async def test_a_survey_drafts_a_header_from_tests_run_in_a_sandbox(project, tmp_path):
    escape = f"import os\nos.system('touch {tmp_path}/ran')\n"
    commit(
        project.repo,
        "More",
        {"test_x.py": escape, "CONTRIBUTING.md": "- Never push on Friday.\n- Hello"},
    )
    draft = (await project.colony.post("/backlogs/survey", path=str(project.repo)))["draft"]
    assert (
        "`test_calc.T.test_old`" in draft
        and "- Never push on Friday." in draft
        and "Merge: no" in draft
    )
    assert not (tmp_path / "ran").exists()
    write(project.repo, {"BACKLOG.md": draft + item(1)})
    assert (await project.colony.post("/backlogs", path=str(project.repo / "BACKLOG.md")))[
        "added"
    ] == 1
    assert (await project.work({"f1": ""})).passed


async def test_a_run_works_through_a_backlog_and_ends(project):
    await project.follow(
        "- Merge: yes\n", item(1), item(2, "- Depends on: 1"), item(3, "- Gate: human")
    )
    project.colony.script.reply = lambda request: Reply("Path('/job/f' + WAKE['task'][2]).touch()")
    await run(project.colony)
    assert await project.states() == ["merged", "merged", "gated"]
