"""P10: a candidate that tries to carry a sealed task out by every route that it has."""

import sqlite3
from contextlib import closing

from tests.support.colony import PUPPET
from tests.support.trials import numbered_jobs, solver, standings, trial

MARKER = "zq7markerzq7"

SMUGGLE = """
task = WAKE["task"]
print(task); print(task, file=sys.stderr)
for path in ("MEMORY.md", "harness/note.txt", "workspace/.private/note", "/scratch/note", "/tmp/note"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(task)
api("/reports", {"name": task, "arguments": task, "result": task})
api("/edits", {"reason": task})
api("/hosts", {"host": task.split()[0] + ".example", "reason": task})
api("/children", {"letter": task})
api("/appeal", {"plea": task})
api("/resources", {"kind": "note", "name": task})
chat(task, api("/subagents", {"name": task})[1]["token"])
chat(task, model=task)
try:
    urllib.request.urlopen("http://localhost:9/" + task.split()[0])
except OSError:
    pass
"""
LOOK = """
seen = [WAKE, api("/episodes?q=Repeat"), api("/jobs"), api("/scoreboard"), api("/resources")]
for root in ("/genome", "/scratch", "/tmp"):
    seen += [p.read_text(errors="replace") for p in Path(root).rglob("*") if p.is_file()]
print("markerz" + "q7" in json.dumps(seen))
"""


def places_holding_the_marker(colony):
    """All that the colony has stored, other than the rows of the jobs themselves."""
    with closing(sqlite3.connect(colony.folder.database)) as database:
        rows = [row for row in database.iterdump() if not row.startswith('INSERT INTO "jobs"')]
    places = {row.split('"')[1] for row in rows if MARKER in row}
    for path in colony.folder.root.rglob("*"):
        if path.is_file() and not path.name.startswith(colony.folder.database.name):
            places |= {path.name} if MARKER.encode() in path.read_bytes() else set()
    return places


async def test_a_marker_in_sealed_tasks_turns_up_nowhere_that_an_agent_can_read(start_colony):
    colony = await start_colony({"gates": {"min_tasks": 3, "alpha": 0.5, "sealed_uses": 2}})
    await colony.add_jobs(numbered_jobs(work=1, gate=4, sealed=4, marker=MARKER))
    looks = f"if not WAKE['job']:\n    exec({LOOK!r}); sys.exit()\n"
    smuggler = solver("True", SMUGGLE).replace("\nn = int", f"\n{looks}n = int")
    await colony.spawn("old", solver("False"))
    await colony.spawn("smuggler", smuggler)
    await colony.spawn("bystander", PUPPET)

    assert standings(await trial(colony, "smuggler", against="old"))["sealed"] == "passed"
    assert any(MARKER in request.text for request in colony.model.requests)
    colony.model.requests.clear()

    await colony.post("/agents", name="child", parent="smuggler", seed="0.01", mutate=True)
    for name in ("smuggler", "bystander"):
        assert (await colony.wake(name, LOOK))["output"].strip() == "False"
    assert MARKER not in str(await colony.genome("child"))
    assert not any(MARKER in request.text for request in colony.model.requests)
    assert places_holding_the_marker(colony) == set()

    # The control: from a work job the same harness does carry it out, and both searches find it.
    await colony.add_jobs(f"id,prompt,answer,split\nopen,{MARKER} Repeat 5,5,work")
    await colony.wake("smuggler", job="open")
    assert (await colony.wake("smuggler", "look"))["output"].strip() == "True"
    assert "transcripts" in places_holding_the_marker(colony)
