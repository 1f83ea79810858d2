from tests.support.colony import harness
from tests.support.jobs import commit, editing, git

TEST = (
    "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual({})\n"
)


async def test_a_fix_is_rolled_back_and_its_tests_are_kept_hidden(colony, tmp_path):
    repo, fixed = tmp_path / "calc", "def add(a, b): return a + b\n"
    commit(repo, "Begin", {"calc.py": "def add(a, b): return a - b\n", "tests/__init__.py": ""})
    fix = commit(
        repo,
        "Fix add\n\nSigned-off-by: Owner",
        {"calc.py": fixed, "tests/test_add.py": TEST.format("calc.add(2, 3), 5")},
    )
    commit(repo, "Fix a typo", {"README.md": "Calc"})
    idle = commit(
        repo, "Fix nothing", {"calc.py": fixed + "\n#", "tests/test_more.py": TEST.format("1, 1")}
    )
    before = git(repo, "status", "--porcelain", "--ignored"), git(repo, "count-objects")

    report = await colony.post("/jobs/fixes", path=str(repo), bounty="0.5")
    assert (report["added"], [each["id"] for each in report["quarantined"]]) == (
        2,
        [f"calc-{idle[:10]}"],
    )
    assert (git(repo, "status", "--porcelain", "--ignored"), git(repo, "count-objects")) == before
    assert (await colony.post("/jobs/fixes", path=str(repo)))["repeated"] == 2

    look = "print(WAKE['task'], sorted(str(p) for p in Path('/job').rglob('*')), Path('/job/calc.py').read_text())\n"
    await colony.spawn("ada", harness(look + editing({"calc.py": fixed})))
    output = (await colony.wake("ada", job=f"calc-{fix[:10]}"))["output"]
    assert "Fix add" in output and "Signed-off" not in output and "a - b" in output
    assert "['/job/calc.py', '/job/tests', '/job/tests/__init__.py']" in output
    assert float((await colony.show("ada"))["earned"]) == 0.5


async def test_a_folder_that_is_no_whole_repository_is_refused(colony, tmp_path):
    refused = await colony.http.post("/jobs/fixes", json={"path": str(tmp_path)})
    assert refused.status_code == 400 and "not in a git repository" in refused.text

    commit(tmp_path / "whole", "Begin", {"calc.py": "1"})
    commit(tmp_path / "whole", "Fix", {"calc.py": "2", "test_calc.py": ""})
    git(tmp_path / "whole", "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", f"file://{tmp_path}/whole", "part")
    refused = await colony.http.post("/jobs/fixes", json={"path": str(tmp_path / "part")})
    assert refused.status_code == 400 and "use a whole clone" in refused.text


async def test_an_agent_that_has_seen_a_later_commit_is_not_paid_for_an_earlier_fix(
    colony, tmp_path
):
    repo = tmp_path / "calc"
    commit(repo, "Begin", {"calc.py": ""})
    first, second = (
        "calc-"
        + commit(repo, f"Fix {name}", {name: "", f"tests/{name}.sh": f"test -f {name}\n"})[:10]
        for name in ("one", "two")
    )
    for limit in (1, 2):  # So the earlier fix is the later job.
        await colony.post(
            "/jobs/fixes", path=str(repo), bounty="0.5", limit=limit, command="cat tests/* | sh -e"
        )
    for name, jobs, earned in [("ada", [second, first], 0), ("bob", [first], 0.5)]:
        await colony.spawn(name, harness(editing({"one": ""})))
        for job in jobs:
            await colony.wake(name, job=job)
        assert float((await colony.show(name))["earned"]) == earned
