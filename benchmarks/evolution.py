"""Evolution on the real local model: `python benchmarks/evolution.py`. About 10 minutes.

For each seed, on sealed tasks: the founder, the best agent that `lamarck run` finds, the founder
with as many model calls spent on retries, and GEPA with as many calls. GEPA starts from the same
founder, learns from the same stream of jobs, and is told their answers, which no agent is.

Read it with care. The 135M model cannot write a useful edit, so Lamarck's gain comes from choosing
among approaches that ship with the harness, and from an agent keeping its own solutions. GEPA can
change only the prompt, and its reflections come from the same small model. Edits that a strong
model invents are untested here, for both. The column "by hand" is the founder switched to the best
of those approaches with no search, so it shows how much of the gain that choice alone gives.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from lamarck.app.colony import Colony, open_colony
from lamarck.app.core import Surroundings
from lamarck.demo import setting
from lamarck.demo.local_model import LocalModel, local_model
from lamarck.episodes.message import setup_of
from lamarck.gates import naming
from lamarck.gates.bench import Bench
from lamarck.gates.evidence import Score
from lamarck.gates.subjects import Subject
from lamarck.genomes import layout
from lamarck.jobs import catalogue
from lamarck.jobs.generators import generate
from lamarck.jobs.records import Job, Split
from lamarck.jobs.settings import GeneratorSettings
from lamarck.mutation import knobs
from lamarck.mutation.yaml_edits import with_value
from lamarck.owner.births import Original
from lamarck.owner.run_report import finalists
from lamarck.owner.running import RunPlan
from lamarck.population.births.order import Order
from lamarck.settings.file import with_value as with_setting
from lamarck_gateway.models.constitution import wrap
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.tables import entries

GEPA = "gepa==0.1.4"
_PEER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lamarck" / GEPA
_ONESHOT, _PROMPT, _ANSWER_TOKENS = "harness/oneshot.py", "Reply with the answer only.", 48
# At the founder's own temperature of 0 a retry would only repeat itself.
_RETRY_TEMPERATURE = 0.8
_BY_HAND = "expression"
# Only so that a stalled search cannot hold up the other seeds.
_SEARCH_MINUTES = 2.5


class Row(NamedTuple):
    calls: int
    founder: int
    retries: int
    gepa: int
    gepa_calls: int
    by_hand: int
    best: int
    proven: bool
    origin: str


async def one_seed(model: LocalModel, folder: Path, seed: int, episodes: int, tasks: int) -> Row:
    settings = setting.settings_text(setting.local_settings(model), "20", seed, tasks)
    created = setting.create(folder, with_setting(settings, "search.retries", "0"))
    async with open_colony(created, Surroundings(time.time, Random(seed), os.environ)) as colony:
        db, bench, files = colony.core.db, colony.proof.bench, setting.plain_founder(tools=False)
        for name in ("ash", "birch", "cedar"):
            await colony.births.actions.spawn(Order("owner", name=name, files=files), Original())

        # `lamarck run`, taken apart only so that its calls can be counted before the report's.
        await colony.proof.prover.reserve(note)
        run = await colony.life.running.run(RunPlan(episodes, _SEARCH_MINUTES, prove=False))
        calls = await db.read(_calls)
        note(f"Seed {seed}: {run.episodes} episodes in {run.seconds:.0f} s, {calls} calls.")
        subject = colony.proof.trials.subject
        founder = await subject(await db.read(naming.incumbent))
        rival = asyncio.create_task(_gepa(colony, founder, seed, calls))
        report = await colony.proof.prover.prove(await db.read(finalists), note)
        if report is None:
            raise LamarckError(f"The run ended with no report. {run.stop.message}")

        sealed = await db.read(catalogue.of_split, Split.SEALED)
        best = await subject(report.trial.candidate) if report.trial else founder

        async def passes(label: str, each: Subject) -> int:
            passed = Score.of(await bench.run(each, sealed)).passed
            note(f"Seed {seed}: {label} passed {passed} of {len(sealed)}.")
            return passed

        first, last = await passes("the founder", founder), await passes("Lamarck's best", best)
        switched = Subject.of("by hand", knobs.turned(founder.files, "approach", _BY_HAND))
        by_hand = await passes(f"the founder set to {_BY_HAND}", switched)
        retries = await _retries(bench, founder, sealed, calls)
        note(f"Seed {seed}: the founder with retries passed {retries}.")
        prompted, gepa_calls = await rival
        gepa = await passes("GEPA's best", prompted)
        chosen = setup_of(best.files).knobs
        origin = f"{chosen['approach']}, {chosen['examples']} examples"
        return Row(calls, first, retries, gepa, gepa_calls, by_hand, last, report.proven, origin)


async def _retries(bench: Bench, founder: Subject, jobs: list[Job], calls: int) -> int:
    """The checker picks the attempt that passed."""
    path = ["knobs", "temperature"]
    sampling = Subject.of(
        "sampling", with_value(founder.files, "harness/harness.yaml", path, _RETRY_TEMPERATURE)
    )
    solved, attempt = {run.job for run in await bench.run(founder, jobs) if run.passed}, 0
    while again := [job for job in jobs if job.id not in solved][:calls]:
        solved |= {run.job for run in await bench.run(sampling, again, attempt) if run.passed}
        calls, attempt = calls - len(again), attempt + 1
    return len(solved)


async def _gepa(colony: Colony, founder: Subject, seed: int, calls: int) -> tuple[Subject, int]:
    """The founder with GEPA's prompt in place of its own. GEPA gets the same stream of jobs."""
    streams = [
        generate(GeneratorSettings(dataset=name, seed=seed), 0, 12) for name in setting.DATASETS
    ]
    order = {
        "tasks": [
            {"input": job.prompt, "answer": job.answer, "additional_context": {}}
            for jobs in zip(*streams, strict=True)
            for job in jobs
        ],
        "lead": wrap((await colony.core.settings.current()).constitution),
        "prompt": _PROMPT,
        "max_tokens": _ANSWER_TOKENS,
        "seed": seed,
        "calls": calls,
    }
    found = await asyncio.to_thread(_run_gepa, order)
    note(f"GEPA's prompt: {found['prompt']!r:.300}")
    if found["prompt"] == _PROMPT:
        return founder, found["calls"]
    before, _, after = (
        founder.files[_ONESHOT].data.decode().partition(f'"{_PROMPT}", {_ANSWER_TOKENS}')
    )
    if not after:
        raise LamarckError(f"{_ONESHOT} no longer holds the prompt that this benchmark replaces.")
    source = f"{before}{found['prompt']!r}, {_ANSWER_TOKENS}{after}".encode()
    return Subject.of("gepa", layout.with_file(founder.files, _ONESHOT, source)), found["calls"]


def _run_gepa(order: dict[str, object]) -> Any:
    command = [str(_PEER / "bin/python"), "-P", str(Path(__file__).with_name("evolution_gepa.py"))]
    # A server of its own, for the second core.
    with local_model(threads=1) as model:
        sent = json.dumps(order | {"base_url": model.base_url, "model": model.name})
        done = subprocess.run(command, input=sent, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LamarckError(f"GEPA failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def _calls(conn: Connection) -> int:
    """By the ledger, as a dead agent's transcripts are erased."""
    return conn.scalar(select(func.count()).where(entries.c.kind == Kind.MODEL)) or 0


def note(line: str) -> None:
    print(f"  {time.strftime('%X')} {line}", file=sys.stderr, flush=True)


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--episodes", type=int, default=45)
    parser.add_argument("--tasks", type=int, default=25, help="sealed tasks")
    given = parser.parse_args()
    subprocess.run(
        ["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, _PEER], check=True
    )
    subprocess.run(["uv", "pip", "install", "-q", "-p", _PEER, GEPA], check=True)

    rows = []
    with local_model(threads=1) as model, tempfile.TemporaryDirectory() as folder:
        print(
            f"{model.name}: passes of {given.tasks} sealed tasks, after {given.episodes} episodes"
        )
        print(
            "seed  calls  founder  retries  GEPA (calls)  by hand  Lamarck  sealed gate  best agent"
        )
        for seed in given.seeds:
            try:
                row = asyncio.run(
                    one_seed(model, Path(folder, str(seed)), seed, given.episodes, given.tasks)
                )
            except LamarckError as error:
                print(f"{seed:4}  FAILED: {error}", flush=True)
                continue
            rows.append(row)
            print(
                f"{seed:4}  {row.calls:5}  {row.founder:7}  {row.retries:7}  {row.gepa:6} "
                f"({row.gepa_calls:3})  {row.by_hand:7}  {row.best:7}  "
                f"{'passed' if row.proven else 'unproven':11}  {row.origin}",
                flush=True,
            )
    if not rows:
        sys.exit("No seed finished.")
    columns = {"retries": "retries", "GEPA": "gepa", "by hand": "by_hand", "Lamarck": "best"}
    gains = (
        f"{label} {fmean(getattr(r, name) - r.founder for r in rows) * 100 / given.tasks:+.0f}"
        for label, name in columns.items()
    )
    print(f"Mean gain over the founder in {len(rows)} seeds, in points: {', '.join(gains)}")
    sys.exit(len(rows) < len(given.seeds))


if __name__ == "__main__":
    main()
