"""The real `lamarck` command, in a process of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.colony import KEY_VARIABLE, PROVIDER_KEY


@dataclass
class Command:
    root: Path
    program: tuple = (sys.executable, "-m", "lamarck")

    def start(self, *words, **options):
        return subprocess.Popen(
            [*self.program, "-C", self.root, *map(str, words)],
            env={**os.environ, KEY_VARIABLE: PROVIDER_KEY},
            text=True,
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            | options,
        )

    def run(self, *words, input=""):
        with self.start(*words) as process:
            output, errors = process.communicate(input)
        return subprocess.CompletedProcess(words, process.returncode, output, errors)

    def __call__(self, *words, input=""):
        done = self.run(*words, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def fails(self, *words):
        """The one message on standard error."""
        done = self.run(*words)
        assert done.returncode == 1, done
        assert "Traceback" not in done.stderr
        return done.stderr

    def spawn(self, name, main, *words):
        genome = self.root.parent / f"genome-of-{name}"
        (genome / "harness").mkdir(parents=True)
        (genome / "harness/main.py").write_text(main)
        return self.json("spawn", name, "--genome", genome, *words)

    @contextmanager
    def up(self, *words):
        with self.start("up", *words) as server:
            try:
                assert any("http://" in line for line in server.stdout), server.stderr.read()
                yield server
            finally:
                server.send_signal(signal.SIGCONT)
                server.terminate()
