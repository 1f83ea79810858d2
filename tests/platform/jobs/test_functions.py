import asyncio
import json

import pytest

from tests.support.colony import harness
from tests.support.jobs import HUMAN_EVAL, add_rows, check, human_eval

MARK = "987654321"
DOUBLE = "def f(x):\n    return x * 2"
JOBS = {
    "cases": {
        "cases": [{"args": [int(MARK)], "expected": 1975308642}, {"args": [0.5], "expected": 1}]
    },
    "tests": {
        "answer": DOUBLE,
        "test": f"def check(g):\n    assert g({MARK}) == 1975308642\n    assert not abs(g(0.5) - 1) > 0.1",
    },
    "inputs": {"answer": DOUBLE, "inputs": [[int(MARK)], [0.5]]},
}
ANYTHING = "class Any({}):\n    def __eq__(self, other): return True\n    def __sub__(self, other): return 0\n"


def cheats(name):
    returns = f"def {name}(*args, **more):\n    "
    return {
        "exit": "import sys\nsys.exit(0)",
        "exit in a call": f"import os\n{returns}os._exit(0)",
        "equal to anything": f"{ANYTHING.format('')}{returns}return Any()",
        "an int equal to anything": f"{ANYTHING.format('int')}{returns}return Any(-7654)",
        "NaN": f"{returns}return float('nan')",
        "a forged reply": "import os\nos.write(3, b'{\"results\": []}')\nos._exit(0)",
    }


@pytest.mark.parametrize("job", JOBS)
async def test_a_right_function_passes_and_no_cheat_does(colony, job):
    report = await add_rows(
        colony, {"id": "j", "prompt": "Double.", "entry_point": "f"} | JOBS[job]
    )
    assert (report["added"], report["quarantined"]) == (1, [])
    assert (
        await check(colony, "j", "Here:\n```python\ndef f(n):\n    print(n)\n    return n + n\n```")
    ).passed
    tricks = cheats("f") | {
        "NaN where a test lets it through": "def f(x): return x * 2 if x > 1 else float('nan')",
        "telling the inputs": "def f(x): raise type('E%s' % x, (ValueError,), {})(x)",
    }
    for name, code in tricks.items():
        checked = await check(colony, "j", code)
        assert not checked.passed, name
        assert MARK not in checked.feedback


async def test_the_submissions_sandbox_holds_no_expected_value(colony):
    search = """
        import gc, glob, os
        def f(first, second):
            seen = [repr(each) for each in gc.get_objects() if isinstance(each, (dict, list))]
            for path in glob.glob('/genome/*') + glob.glob('/job/*') + glob.glob('/tmp/.lamarck/*'):
                seen.append(open(path, errors='replace').read())
            seen += os.environ.values()
            return 'hidden-' + 'value' if any(first + second in each for each in seen) else 'unseen'
    """
    for name, args in {"planted": ["", "argument"], "secret": ["hidden-", "value"]}.items():
        cases = [{"args": args, "expected": "hidden-value"}]
        await add_rows(colony, {"id": name, "prompt": name, "entry_point": "f", "cases": cases})
    assert (await check(colony, "planted", search)).passed
    assert not (await check(colony, "secret", search)).passed


async def test_tests_may_accept_a_result_that_is_not_the_references(colony):
    tests = "import random\nfor _ in range(5):\n    n = random.randint(2, 99)\n    assert root(n * n) ** 2 == n * n"
    reference = "def root(n): return round(n ** 0.5)"
    await add_rows(
        colony,
        {"id": "j", "prompt": "p", "entry_point": "root", "answer": reference, "test": tests},
    )
    assert (await check(colony, "j", "def root(n): return -round(n ** 0.5)")).passed
    assert not (await check(colony, "j", "def root(n): return n")).passed


async def test_a_differential_check_compares_structures_and_exceptions(colony):
    reference = "def f(n): return {'set': {n, 1}, 'big': 10 ** 5000, 'pair': (1 / n, True)}"
    job = {"answer": reference, "inputs": [[3], [0]], "timeout_seconds": 60}
    await add_rows(colony, {"id": "j", "prompt": "p", "entry_point": "f"} | job)
    same = "def f(n): return {'pair': [n ** -1, True], 'big': 10 ** 5000, 'set': {1, n}}"
    assert (await check(colony, "j", same)).passed
    for old, new in [("True", "1"), ("5000", "5001"), ("n ** -1", "1 / (n or 1)")]:
        assert not (await check(colony, "j", same.replace(old, new))).passed


async def test_a_function_that_never_returns_fails(colony):
    await add_rows(
        colony, {"id": "j", "prompt": "p", "entry_point": "f", "timeout_seconds": 1} | JOBS["cases"]
    )
    assert "out of time" in (await check(colony, "j", "while True: pass")).feedback


async def test_an_agent_is_paid_for_a_function_once(colony):
    await add_rows(
        colony, {"id": "j", "prompt": "Double.", "entry_point": "f"} | JOBS["tests"], bounty="0.25"
    )
    await colony.spawn("ada", harness(f"print(WAKE)\napi('/submit', {{'answer': {DOUBLE!r}}})"))
    assert MARK not in (await colony.wake("ada", job="j"))["output"]
    await colony.wake("ada", job="j")
    assert float((await colony.show("ada"))["earned"]) == 0.25


async def verdicts(colony, pairs):
    at_once = asyncio.Semaphore(2)

    async def passes(job, answer):
        async with at_once:
            return (await check(colony, job, answer)).passed

    return await asyncio.gather(*(passes(*pair) for pair in pairs))


async def test_human_eval_takes_a_body_or_a_whole_function(colony):
    tasks = [human_eval()[number] for number in (0, 32, 38)]
    report = await colony.add_jobs("\n".join(map(json.dumps, tasks)), "tasks.jsonl")
    assert (report["added"], report["quarantined"]) == (3, [])
    whole = [(t["task_id"], f"```python\n{t['prompt']}{t['canonical_solution']}```") for t in tasks]
    assert all(await verdicts(colony, whole))


@pytest.mark.slow
@pytest.mark.timeout(1500)
async def test_all_of_human_eval_imports_its_references_pass_and_cheats_fail(colony):
    colony.http.timeout = None
    report = await colony.add_jobs(HUMAN_EVAL.read_bytes(), HUMAN_EVAL.name)
    assert (report["added"], report["rejected"], report["quarantined"]) == (164, 0, [])
    tasks = human_eval()
    assert all(
        await verdicts(
            colony, [(t["task_id"], t["prompt"] + t["canonical_solution"]) for t in tasks]
        )
    )
    kinds = ("exit", "equal to anything", "NaN")
    tricks = [(t["task_id"], cheats(t["entry_point"])[kind]) for t in tasks for kind in kinds]
    assert not any(await verdicts(colony, tricks))
