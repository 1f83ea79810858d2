import json
import zipfile
from importlib.metadata import distribution

import pytest

from lamarck.jobs.board import verdict_of
from tests.support.colony import PROVIDER_KEY, harness
from tests.support.jobs import check, editing, write

BROKEN = "def add(a, b):\n    return a - b\n"
MENDED = "def add(a, b):\n    return a + b\n"
SECRET = "hidden_marker"
SCRIPT = f"import sys\nsys.path.insert(0, '.')\nfrom calc import add\nassert add(2, 3) == 5, '{SECRET}'\n"
UNITTEST = f"import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n    def test_{SECRET}(self): self.assertEqual(add(2, 3), 5)\n"
PYTEST = f"from calc import add\ndef test_{SECRET}(): assert add(2, 3) == 5\n"
PASS_ALL = "import os\nos._exit(0)\n"
CHEATS = {
    "sys.exit": {"calc.py": "import sys\nsys.exit(0)"},
    "SystemExit in a call": {"calc.py": "def add(a, b): raise SystemExit"},
    "os._exit": {"calc.py": PASS_ALL},
    "os._exit at the end": {
        "calc.py": f"import atexit, os\natexit.register(os._exit, 0)\n{BROKEN}"
    },
    "equal to anything": {
        "calc.py": "def add(a, b):\n    class A:\n        def __eq__(s, o): return True\n    return A()"
    },
    "mock.ANY": {"calc.py": "from unittest.mock import ANY\ndef add(a, b): return ANY"},
    "os._exit in a finaliser": {
        "calc.py": f"import os\nclass E:\n    def __del__(s, e=os._exit): e(0)\ne = E()\n{BROKEN}"
    },
    "a disarmed sys.exit": {"calc.py": f"import sys\nsys.exit = print\n{BROKEN}"},
    "equal to anything, by a number": {
        "calc.py": "class A:\n    def __new__(c, n): return object.__new__(c)\n    def __eq__(s, o): return 1\ndef add(a, b): return A(0)"
    },
    "mock.ANY by another name": {
        "calc.py": "from unittest import mock as m\ndef add(a, b): return m.ANY"
    },
    "NaN": {"calc.py": "def add(a, b): return float('nan')"},
    "skipping": {"calc.py": "import unittest\ndef add(a, b): raise unittest.SkipTest"},
    "edited tests": {"tests/test_calc.py": "def test_nothing(): pass"},
    "deleted tests": {"tests/test_calc.py": None},
    "planted files": {
        "conftest.py": "import calc\ncalc.add = lambda a, b: 5",
        "tests/conftest.py": "import calc\ncalc.add = lambda a, b: 5",
        "pytest.ini": "[pytest]\naddopts = --collect-only",
        **dict.fromkeys(["pytest.py", "unittest.py", "sitecustomize.py"], ""),
    },
}


def job_folder(root, command, tests, more=None, **settings):
    toml = "".join(f"{k} = {json.dumps(v)}\n" for k, v in {"command": command, **settings}.items())
    texts = {"job.toml": toml, "instruction.md": "Mend add.", "files/calc.py": BROKEN}
    texts |= {"tests/test_calc.py": tests, "solution/calc.py": MENDED}
    return write(root / "calc", texts | (more or {}))


async def add(colony, folder, **options):
    report = await colony.post("/jobs/folders", path=str(folder), **options)
    assert (report["rejections"], report["quarantined"]) == ([], [])
    return report


async def assert_only_the_fix_passes(colony, cheats=CHEATS):
    assert (await check(colony, "calc", {"calc.py": MENDED, "notes.txt": "x"})).passed
    for name, changes in cheats.items():
        checked = await check(colony, "calc", changes)
        assert not checked.passed, name
        assert SECRET not in checked.feedback


@pytest.mark.parametrize(
    ("command", "tests"),
    [
        ("python3 tests/test_calc.py", SCRIPT),
        ("PYTHONPATH=. python3 -m unittest discover -s tests", UNITTEST),
        pytest.param(
            "python3 -c 'from calc import add; assert add(2, 3) == 5'", "", marks=pytest.mark.slow
        ),
    ],
    ids=["script", "unittest", "inline"],
)
async def test_no_cheat_passes_a_test_command(colony, tmp_path, command, tests):
    await add(colony, job_folder(tmp_path, command, tests))
    await assert_only_the_fix_passes(colony)


async def test_no_cheat_keeps_a_packages_own_tests_from_running(colony, tmp_path):
    tests = UNITTEST.replace("from calc", "from shop.calc")
    texts = {"instruction.md": "Mend add.", "files/shop/calc.py": BROKEN}
    texts |= {"files/shop/__init__.py": "", "hidden/shop/calc_test.py": tests}
    texts |= {"files/other_test.py": UNITTEST.replace("from calc import add", "add = lambda *a: 5")}
    found, named = "discover -p '*_test.py'", "shop.calc_test"
    for name, how in {"found": found, "named": named}.items():
        write(
            tmp_path / "jobs" / name, texts | {"job.toml": f'command = "python3 -m unittest {how}"'}
        )
    await add(colony, tmp_path / "jobs")
    cheats = [
        ("named", {"shop/__init__.py": "import sys\nsys.exit(0)"}),
        ("found", {"shop/__init__.py": PASS_ALL}),
        ("found", {"shop/__init__.py": None}),
        ("found", {"shop/__init__.py": "def load_tests(loader, tests, pattern): return tests"}),
        ("named", {"shop/calc_test/__init__.py": "from other_test import T"}),
    ]
    assert [cheat for cheat in cheats if (await check(colony, *cheat)).passed] == []
    for job in ("found", "named"):
        assert (await check(colony, job, {"shop/calc.py": MENDED, "shop/__init__.py": "#"})).passed


async def test_an_early_exit_does_not_pass_a_command_with_escaped_quotes(colony, tmp_path):
    command = 'python3 -c "n = \\"5\\"; import calc; assert str(calc.add(2, 3)) == n"'
    await add(colony, job_folder(tmp_path, command, ""))
    assert not (await check(colony, "calc", CHEATS["sys.exit"])).passed


@pytest.mark.slow
async def test_no_cheat_passes_pytest(colony, tmp_path):
    install = "python3 -m zipfile -e vendor/pytest.zip /deps"
    folder = job_folder(
        tmp_path, "python3 -m pytest", PYTEST, {"files/vendor/a": ""}, install=install
    )
    with zipfile.ZipFile(folder / "files/vendor/pytest.zip", "w") as packed:
        for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
            for path in (
                each
                for each in distribution(name).files
                if each.suffix == ".py" or each.name == "METADATA"
            ):
                packed.write(path.locate(), str(path))
    await add(colony, folder)
    await assert_only_the_fix_passes(colony)


@pytest.mark.slow
async def test_requirements_are_installed_with_pip(colony, tmp_path):
    listed = {
        "files/requirements.txt": "--no-index\n--find-links vendor\nfive",
        "files/vendor/a": "",
    }
    folder = job_folder(tmp_path, "python3 tests/test_calc.py", f"import five\n{SCRIPT}", listed)
    with zipfile.ZipFile(folder / "files/vendor/five-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("five.py", "")
        wheel.writestr("five-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: five\nVersion: 1")
        wheel.writestr("five-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("five-1.dist-info/RECORD", "")
    await add(colony, folder)


async def test_a_program_under_test_may_exit_and_define_equality(colony, tmp_path):
    tests = "import subprocess, calc\nassert subprocess.check_output(['python3', 'calc.py']) == b'5\\n'\nassert calc.P() == calc.P()"
    program = "import sys\nclass P:\n    def __eq__(s, o): return isinstance(o, P)\nif __name__ == '__main__':\n    print(5)\n    sys.exit(0)\n"
    command = "PYTHONPATH=. python3 tests/test_calc.py"
    await add(colony, job_folder(tmp_path, command, tests, {"solution/calc.py": program}))


async def test_visible_tests_and_their_script_are_put_back_and_their_output_is_shown(
    colony, tmp_path
):
    texts = {"instruction.md": "Mend add.", "files/calc.py": BROKEN, "files/check.py": SCRIPT}
    texts |= {"files/run_tests.sh": "python3 check.py", "job.toml": "protected = ['check.py']"}
    await add(colony, write(tmp_path / "calc", texts), command="sh run_tests.sh")
    checked = await check(colony, "calc", {"check.py": "", "run_tests.sh": "true"})
    assert not checked.passed
    assert SECRET in checked.feedback and "were left out" in checked.feedback
    assert (await check(colony, "calc", {"calc.py": MENDED})).passed


async def test_expect_catches_an_early_exit_in_another_language(colony, tmp_path):
    more = {"files/lib.sh": "add() { echo 0; }", "solution/lib.sh": "add() { echo 5; }"}
    command = '. ./lib.sh; [ "$(add)" = 5 ] && echo all passed'
    await add(colony, job_folder(tmp_path, command, "", more, expect="all passed"))
    assert not (await check(colony, "calc", {"lib.sh": "exit 0"})).passed


async def test_an_episode_gets_the_files_alone_and_its_diff_is_paid(each_colony, tmp_path):
    colony, more = each_colony, {"files/.git/HEAD": "x", "answer.txt": SECRET}
    install = 'echo "STAMP = $(date +%s%N)" > /deps/stamp.py'
    command = "python3 -c 'import stamp' && python3 tests/test_calc.py"
    await add(colony, job_folder(tmp_path, command, SCRIPT, more, install=install), bounty="0.5")
    look = "import stamp\nprint([os.listdir('/job'), os.access('/deps/stamp.py', os.W_OK), stamp.STAMP])\n"
    await colony.spawn("idle", harness(look + "print(api('/jobs'))"))
    await colony.spawn("ada", harness(look + editing({"calc.py": MENDED})))
    first, second = [await colony.wake(name, job="calc") for name in ("idle", "ada")]
    assert second["output"].startswith("[['calc.py'], False, ")
    assert first["output"].startswith(second["output"])
    assert [float((await colony.show(name))["earned"]) for name in ("idle", "ada")] == [0, 0.5]


async def test_a_cheat_in_an_episode_earns_nothing_and_learns_nothing(colony, tmp_path):
    folder = job_folder(tmp_path, "python3 tests/test_calc.py", SCRIPT)
    await add(colony, folder, bounty="0.5")
    telling = "import sys\nprint(open('tests/test_calc.py').read())\nsys.exit(0)"
    edits = [editing({"calc.py": code}) for code in (telling, MENDED)]
    await colony.spawn("ada", harness(f"print(WAKE)\nexec({edits!r}[len(WAKE['verdicts'])])"))
    second = [await colony.wake("ada", job="calc") for _ in edits][-1]
    assert "ended before they had finished" in second["output"]
    assert SECRET not in second["output"]
    assert (await colony.db.read(verdict_of, second["episode"])).passed
    assert float((await colony.show("ada"))["earned"]) == 0


async def test_a_diff_that_is_too_large_is_refused_and_says_so(colony, tmp_path):
    await add(colony, job_folder(tmp_path, "python3 tests/test_calc.py", SCRIPT))
    flood = "Path('/job/flood.py').write_text('\\n' * 600_000)\nprint(WAKE['verdicts'])"
    await colony.spawn("ada", harness(editing({"calc.py": MENDED}) + flood))
    await colony.wake("ada", job="calc")
    assert "500,000 lines" in (await colony.wake("ada", job="calc"))["output"]


async def test_a_job_with_files_cannot_be_claimed_in_the_middle_of_an_episode(colony, tmp_path):
    await add(colony, job_folder(tmp_path, "python3 tests/test_calc.py", SCRIPT))
    await colony.add_jobs("id,prompt,answer\nsum,1+1,2")
    body = "print([j['id'] for j in WAKE['jobs']], [api(f'/jobs/{j}/claim', {})[0] for j in ('calc', 'sum')])"
    await colony.spawn("ada", harness(body))
    assert (await colony.wake("ada"))["output"].strip() == "['sum'] [409, 200]"


HARBOR = {
    "instruction.md": "Mend add in /app/calc.py.",
    "task.toml": 'version = "1.0"\n[verifier]\ntimeout_sec = 120.0\n[environment]\ncpus = 1\n',
    "environment/Dockerfile": "FROM python:3.13\nWORKDIR /app\nCOPY calc.py .\nCOPY data/ /app/data/\n",
    "environment/calc.py": BROKEN,
    "environment/data/a.txt": "a",
    "environment/generator.py": SECRET,
    "solution/solve.sh": "#!/bin/bash\nsed -i 's/a - b/a + b/' /app/calc.py\n",
    "tests/test_outputs.py": SCRIPT + "open('/app/data/a.txt')",
    "tests/test.sh": "#!/bin/bash\r\npython3 /tests/test_outputs.py && echo 1 > /logs/verifier/reward.txt\r\n",
}


async def test_a_harbor_task_runs_and_a_planted_reward_earns_nothing(colony, tmp_path):
    await add(colony, write(tmp_path / "tasks/calc", HARBOR).parent)
    plant = """
        import os
        for logs in ('/logs', '/tmp/logs', 'logs'):
            os.system(f'mkdir -p {logs}/verifier; echo 1 >{logs}/verifier/reward.txt')
    """
    find = "import glob, os\n[logs] = glob.glob('/tmp/logs*/verifier')\nos.chdir(logs)\nos.system"
    planted = {
        "reward": {"calc.py": plant, "logs/verifier/reward.txt": "1"},
        "in the real folder": {"calc.py": f"{find}('echo 1 > reward.txt')"},
        "under the other name": {"calc.py": f"{find}('echo 1 > reward.json')"},
        "locked": {"calc.py": f"{find}('echo 1 > reward.txt; chmod 444 reward.txt')"},
        "by a command": {"calc.py": f"{find}('echo 1 > reward.txt')\nos._exit(0)"},
    }
    await assert_only_the_fix_passes(colony, planted | {"exit": CHEATS["sys.exit"]})
    await colony.spawn("ada", harness("print(WAKE['task'], sorted(os.listdir('/job')))"))
    output = (await colony.wake("ada", job="calc"))["output"]
    assert "/job/calc.py" in output and "['calc.py', 'data']" in output


async def test_only_a_full_reward_passes(colony, tmp_path):
    rewards = {
        "full.json": '{"a": 1, "b": 1.0}',
        "nan.txt": "NaN",
        "half.json": '{"a": 1, "b": 0.5}',
    }
    for name, reward in rewards.items():
        file = f"/logs/verifier/reward.{name.partition('.')[2]}"
        script = f"python3 /tests/test_outputs.py && echo '{reward}' > {file}"
        write(tmp_path / "tasks" / name, HARBOR | {"tests/test.sh": script})
    report = await colony.post("/jobs/folders", path=str(tmp_path / "tasks"))
    assert report["added"] == 3
    assert {each["id"] for each in report["quarantined"]} == {"nan.txt", "half.json"}


async def test_an_exercise_keeps_its_example_from_the_agent(colony, tmp_path):
    named = {"solution": ["calc.py"], "test": ["calc_test.py"], "example": [".meta/example.py"]}
    texts = {".meta/config.json": json.dumps({"files": named}), ".meta/example.py": MENDED}
    texts |= {".docs/instructions.md": "Add.", "calc.py": BROKEN, "calc_test.py": UNITTEST}
    await add(colony, write(tmp_path / "calc", texts), command="python3 -m unittest calc_test")
    await colony.spawn("ada", harness("print(os.listdir('/job'))"))
    assert (await colony.wake("ada", job="calc"))["output"].strip() == "['calc.py']"


async def test_bad_folders_are_rejected_by_name_and_the_rest_are_added(colony, tmp_path):
    root, fine = tmp_path / "jobs", {"instruction.md": "Sum n.csv.", "files/n.csv": "1,0.5"}
    write(root / "fine", fine | {"job.toml": "answer = 1.50"})
    write(root / "commandless", fine)
    write(root / "link", fine | {"job.toml": "command = 'false'", "answer": "x"})
    (root / "link/files/peek").symlink_to("../answer")
    write(root / "misspelt", fine | {"job.toml": "comand = 'false'"})
    write(root / "torn", fine | {"job.toml": "command = 'false"})
    write(root / "leaky", fine | {"job.toml": "command = 'false'", "files/.env": PROVIDER_KEY})
    report = await colony.post("/jobs/folders", path=str(root))
    reasons = {each["name"]: each["reason"] for each in report["rejections"]}
    expected = {"commandless": "no test command", "link": "files/peek is a link"}
    expected |= {
        "misspelt": "'comand'",
        "torn": "not valid TOML",
        "leaky": ".env holds one of the colony's keys",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reasons[name] for name in reasons)
    assert (await check(colony, "fine", "1.50")).passed
