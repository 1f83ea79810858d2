"""Jobs on disk and in git, and a short way to have one checked."""

import gzip
import json
import os
import subprocess
import textwrap
from importlib.resources import files

from lamarck.jobs import catalogue
from lamarck.jobs.records import Submission
from lamarck_boot.tree import File

HUMAN_EVAL = files("human_eval") / "data" / "HumanEval.jsonl.gz"


def human_eval():
    return [json.loads(line) for line in gzip.decompress(HUMAN_EVAL.read_bytes()).splitlines()]


def write(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    return root


def git(root, *arguments):
    who = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    unconfigured = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", "-C", root, *who, "-c", "core.hooksPath=/dev/null", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=unconfigured)
    return done.stdout.rstrip()


def commit(root, message, texts):
    if not (write(root, texts) / ".git").exists():
        git(root, "init", "-b", "main")
    git(root, "add", *texts)
    git(root, "commit", "-m", message)
    return git(root, "rev-parse", "HEAD")


async def add_rows(colony, *rows, **query):
    return await colony.add_jobs("\n".join(map(json.dumps, rows)), "jobs.jsonl", **query)


async def check(colony, job, answer):
    """`answer` is text, or the files that were changed."""
    if isinstance(answer, dict):
        changes = {
            path: None if text is None else File(textwrap.dedent(text).encode())
            for path, text in answer.items()
        }
        submission = Submission("", changes)
    else:
        submission = Submission(textwrap.dedent(answer) if answer[:1] == "\n" else answer)
    job = await colony.db.read(catalogue.get, job)
    return await colony.parts.jobs.examiner.check(job, submission)


def editing(texts):
    """A task for PUPPET, or the body of a harness, that writes these files in /job."""
    return f"for name, text in {texts!r}.items():\n    Path('/job', name).write_text(text)\n"
