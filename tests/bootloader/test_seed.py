import subprocess
import sys

from lamarck.sandbox.link import bootloader_source
from lamarck_boot.seed import PYTHON_ARGUMENTS

SLOW = {"collections", "contextlib", "enum", "functools", "re", "signal", "socket", "typing"}


def test_the_bootloader_imports_nothing_slow_and_runs_only_as_a_first_process():
    argv = [sys.executable, "-Ximporttime", *PYTHON_ARGUMENTS]
    done = subprocess.run(argv, input=bootloader_source(), capture_output=True)
    *timings, refusal = done.stderr.decode().splitlines()
    imported = {line.rpartition("|")[2].strip() for line in timings}
    assert "lamarck_boot.boot" in imported
    assert not imported & SLOW
    assert "must be a sandbox's first process" in refusal
