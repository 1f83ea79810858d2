"""Harbor's and Exercism's folders, in the shapes that published tasks have."""

import json

import pytest

from lamarck.jobs.folders import Defaults, read_folders
from lamarck.jobs.installers import offline
from lamarck.jobs.kits import Kits
from lamarck.jobs.reading import PIP
from lamarck_gateway.secrets.redaction import Redactor
from tests.support.jobs import write

TASK = {"instruction.md": "Write /app/out.", "task.toml": "", "solution/solve.sh": "touch out"}
WITH_UVX = """\
set -e
apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y \\
  curl >/dev/null 2>&1
curl -LsSf https://uv.example/uv/0.9.7/install.sh | sh
source "$HOME/.local/bin/env"
if uvx -p 3.13 \\
  -w pytest==8.4.1 \\
  --with 'numpy>=2' \\
  pytest -p no:cacheprovider /tests/test_outputs.py; then
  echo 1 > /logs/verifier/reward.txt
fi
"""


async def read(tmp_path, texts, command=None):
    kits = Kits(tmp_path / "kits", Redactor)
    imported = read_folders(write(tmp_path / "task", texts), kits, Defaults(command))
    assert imported.rejected == []
    return imported.jobs[0], await kits.get(imported.jobs[0].kit)


@pytest.mark.parametrize(
    ("script", "left", "packages"),
    [
        ("python3 -m pip install --user a 'b<2' 2>&1; run", "true 2>&1; run", ["a", "b<2"]),
        ("uv venv\n. .venv/bin/activate\nuv pip install a # c", "true\ntrue\ntrue # c", ["a"]),
        ("uv init\nuv add a\n$HOME/bin/uv run python x.py", "true\ntrue\npython3 x.py", ["a"]),
        ("uvx --from=a==1 b -w c", "b -w c", ["a==1"]),
        ("# pip install a\necho use uvx b\naptly", "# pip install a\necho use uvx b\naptly", []),
    ],
)
def test_what_a_script_would_download_is_taken_out(script, left, packages):
    assert offline(script) == (left, packages)


async def test_packages_come_from_both_dockerfiles_and_the_test_script(tmp_path):
    texts = {
        "environment/Dockerfile": "RUN --mount=type=cache pip install \\\n  # Pinned.\n  a==1\n",
        "tests/Dockerfile": "RUN uv pip install --system b\nCOPY . /tests/\n",
        "tests/test.sh": WITH_UVX,
    }
    _, kit = await read(tmp_path, TASK | texts)
    assert kit.dependencies.command == f"{PIP} a==1 b pytest==8.4.1 'numpy>=2' pytest"


async def test_a_test_script_that_fetches_its_runner_runs_without_a_network(colony, tmp_path):
    write(tmp_path / "tasks/fetches", TASK | {"tests/test.sh": WITH_UVX})
    lacking = "mvn test; echo 0 > /logs/verifier/reward.txt"
    texts = {"instruction.md": "Build.", "task.toml": ""}
    write(tmp_path / "tasks/lacks", texts | {"tests/test.sh": f"PATH=/tmp; {lacking}"})
    stand_in = "mkdir /deps/bin; echo 'test -f out' > /deps/bin/pytest; chmod +x /deps/bin/pytest"
    report = await colony.post("/jobs/folders", path=str(tmp_path / "tasks"), install=stand_in)
    assert [(each["id"], each["reason"][:23]) for each in report["quarantined"]] == [
        ("lacks", "The tests cannot be run")
    ]


async def test_an_exercise_has_its_build_files_and_all_of_its_tests(tmp_path):
    named = {"solution": ["leap.js", "Cargo.toml"], "test": ["leap.spec.js"]}
    named |= {"editor": ["cases_test.go", "helper.js"], "example": [".meta/proof.js"]}
    texts = dict.fromkeys([path for paths in named.values() for path in paths], "")
    texts |= dict.fromkeys(["go.mod", "package.json", "example.js", ".approaches/a.md"], "")
    texts |= {".meta/config.json": json.dumps({"files": named}), ".docs/instructions.md": "Leap."}
    job, kit = await read(tmp_path, texts | {"leap.spec.js": "xtest('a', exit(1))"}, "npm test")
    assert kit.files.keys() == {"leap.js", "helper.js", "Cargo.toml", "go.mod", "package.json"}
    assert kit.hidden.keys() == {"leap.spec.js", "cases_test.go"}
    assert kit.hidden["leap.spec.js"].data == b"test('a', exit(1))"
    assert job.check.editable == ("leap.js",)
