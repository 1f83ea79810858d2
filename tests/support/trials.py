"""Jobs and harnesses whose results are known beforehand, for the gates and the search."""

import json

from tests.support.colony import harness


def numbered_jobs(work=0, gate=0, sealed=0, marker="", start=0):
    """The answer to "Repeat N" is N. Work jobs start at 0, gate at 1000 and sealed at 2000."""
    rows = ["id,prompt,answer,split"]
    for first, split, count in ((0, "work", work), (1000, "gate", gate), (2000, "sealed", sealed)):
        for n in range(first + start, first + start + count):
            rows.append(f"{split}-{n},{marker * (split == 'sealed')} Repeat {n},{n},{split}")
    return "\n".join(rows)


def solver(condition, before=""):
    """A harness that makes one model call, and is right whenever `condition` holds of `n`."""
    return harness(f"""
n = int(WAKE["task"].split()[-1])
ask(WAKE["task"])
{before}
api("/submit", {{"answer": n if {condition} else -1}})
""")


async def streamed(colony, path, **body):
    """The last line of a streamed answer: its report, or an AssertionError with its message."""
    response = await colony.http.post(path, json=body)
    last = json.loads(response.text.splitlines()[-1])
    assert last.get("kind") == "report", last
    return last["report"]


async def trial(colony, candidate, **options):
    return await streamed(colony, "/trials", candidate=candidate, **options)


def standings(result):
    return {gate["gate"]: gate["standing"] for gate in result["gates"]}
