"""The command at LAMARCK_SELFTEST: try /genome as it stands, before the platform does.

It runs as one of the harness's own processes, so its verdict is advice and is never stored.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from lamarck_boot.environment import NESTED_SELFTEST
from lamarck_boot.stubs import TASK, Stubs

SECONDS = 30
_DEFAULT_ENTRYPOINT = "python3 harness/main.py"
_ENTRYPOINT = re.compile(r"""^entrypoint:[ \t]*(?:"(.*)"|'(.*)'|(\S.*?))(?:\s+#.*)?\s*$""", re.M)
_SHOWN_BYTES = 4000


def entrypoint(harness_yaml: str) -> str:
    """There is no YAML parser in a sandbox, so only a value on one line is understood."""
    found = _ENTRYPOINT.search(harness_yaml)
    if found is None:
        return _DEFAULT_ENTRYPOINT
    double_quoted, single_quoted, plain = found.groups()
    if double_quoted is not None:
        return re.sub(r"\\(.)", r"\1", double_quoted)
    return plain if single_quoted is None else single_quoted.replace("''", "'")


def main() -> int:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        failure = _failure(Path(folder), log)
        if failure is None:
            print("The self-test passed.")
            return 0
        print(f"The self-test failed: {failure}.")
        print(log.read_bytes()[-_SHOWN_BYTES:].decode(errors="replace"))
        return 1


def _failure(folder: Path, log: Path) -> str | None:
    # A copy, so that the harness's reflections on a stub's answers are not kept.
    genome = shutil.copytree("/genome", folder / "genome", ignore=_not_plain)
    manifest = genome / "harness" / "harness.yaml"
    command = entrypoint(manifest.read_text("utf-8-sig", "replace") if manifest.exists() else "")
    wake = json.loads(Path(os.environ["LAMARCK_WAKE"]).read_bytes())
    wake |= {"mode": "selftest", "task": TASK, "seconds": SECONDS}
    wake |= {"job": None, "jobs": [], "inbox": [], "verdicts": []}
    (folder / "wake.json").write_text(json.dumps(wake))

    stubs = Stubs()
    environment = os.environ | stubs.variables
    environment |= {"LAMARCK_WAKE": str(folder / "wake.json"), "LAMARCK_SELFTEST": NESTED_SELFTEST}
    if "LAMARCK_SCRATCH" in environment:
        environment["LAMARCK_SCRATCH"] = tempfile.mkdtemp(dir=folder)
    with log.open("wb") as sink:
        harness = subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=genome,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
    try:
        exit_code = harness.wait(SECONDS)
    except subprocess.TimeoutExpired:
        return f"the harness was still running after {SECONDS} seconds"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(harness.pid, signal.SIGKILL)
    if exit_code != 0:
        return f"the harness exited with code {exit_code}"
    return None if stubs.calls else "the harness never called a model or the Agent API"


def _not_plain(folder: str, names: list[str]) -> list[str]:
    """What the platform would leave out of the genome."""
    paths = (Path(folder, name) for name in names)
    return [
        path.name
        for path in paths
        if path.name in ("__pycache__", ".git")
        or path.is_symlink()
        or not (path.is_file() or path.is_dir())
    ]
