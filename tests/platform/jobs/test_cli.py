import asyncio

import pytest

from tests.support.command import Command
from tests.support.jobs import commit, write

TESTS = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(calc.N, {})\n"


@pytest.mark.slow
async def test_each_source_and_report_from_the_command_line(colony, tmp_path):
    await asyncio.to_thread(use, Command(colony.folder.root), tmp_path)


def use(lamarck, tmp_path):
    repo = tmp_path / "calc"
    commit(repo, "Begin", {"calc.py": "N = 1", "test_calc.py": TESTS.format(1)})
    commit(repo, "Fix N", {"calc.py": "N = 2", "test_calc.py": TESTS.format(2)})
    write(
        tmp_path, {"n.csv": "id,prompt,answer\na,One?,1\nb,Two?,two", "job/instruction.md": "Do."}
    )

    assert "1 in quarantine" in lamarck("jobs", "add", tmp_path / "n.csv", "--checker", "numeric")
    assert "b is quarantined" in lamarck.fails("jobs", "audit")
    assert "does not apply" in lamarck.fails("jobs", "add", tmp_path / "job", "--checker", "json")
    assert "job: it has no test command" in lamarck.fails("jobs", "add", tmp_path / "job")
    assert lamarck.json("jobs", "add", tmp_path / "job", "--command", "false")["added"] == 1
    assert "Added 1, rejected 0.\n" in lamarck("jobs", "add", repo, "--fixes", 10)

    lamarck("jobs", "survey", repo, "--write")
    assert "exists" in lamarck.fails("jobs", "survey", repo, "--write")
    with (repo / "BACKLOG.md").open("a") as file:
        file.write("## 1. Go\nCheck: `false`\n## 2. Wait\nGate: human\n")
    assert lamarck.json("jobs", "add", repo / "BACKLOG.md")["added"] == 2
    report = lamarck("jobs", "backlog")
    assert "Stopped: 1\n  2. Wait: gated" in report and "1. Go: offered" in report
    assert "No backlog" in lamarck("jobs", "backlog", "--forget", repo / "BACKLOG.md")
    assert "withdrawn" in lamarck("jobs", "ls")

    lamarck("spawn", "ada")
    assert "PER SOLVED JOB" in lamarck("jobs", "escalate", "ada", "--job", "a")
