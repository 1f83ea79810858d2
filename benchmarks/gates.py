"""Seeded simulation of the gates' statistics: `python benchmarks/gates.py`.

Only the outcomes of tasks are made up. They go through the real sequential test, the real referee
and the real sealed set, with its database, at the default settings.
"""

import argparse
import asyncio
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from lamarck.gates.bench import TaskRun
from lamarck.gates.capabilities import sign_test
from lamarck.gates.contest import Pair, RunPairs, contest
from lamarck.gates.evidence import Claim, Gate
from lamarck.gates.power import difference
from lamarck.gates.sealed import SealedSet
from lamarck.gates.settings import GateSettings
from lamarck.gates.tables import sealed_uses
from lamarck.jobs import adding, catalogue
from lamarck.jobs.records import Job, NewJob, Split
from lamarck_ledger.db import Database, metadata

SETTINGS = GateSettings()
# Each kind of candidate: its share of all, and its gain in pass rate.
MIX = ((0.5, 0.0), (0.3, -0.15), (0.1, 0.15), (0.1, 0.3))
# For each kind, the share of tasks on which it differs from the incumbent.
QUIET, NOISY, NOISIEST = (0.2, 0.25, 0.25, 0.34), (0.35,) * 4, (0.5,) * 4
_REFERENCE_KIND = 2
_CANDIDATES = 20


class Verdicts(NamedTuple):
    false_accepts: float
    power: float
    pairs: float
    fixed_pairs: int  # What an exact sign test needs for the same power.


@contextmanager
def database() -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(f"sqlite:///{folder}/simulated.db", Path(folder))) as db,
    ):
        yield db


async def add_jobs(db: Database, split: Split, tasks: int) -> list[Job]:
    await db.write(metadata.create_all)
    new = [NewJob(f"{split} task {n}", "1", split=split) for n in range(tasks)]
    await db.write(adding.add, new, bounty=None)
    return await db.read(catalogue.of_split, split)


def made_up(outcome: Callable[[Job], tuple[bool, bool]]) -> RunPairs:
    async def run_pairs(jobs: Sequence[Job], attempt: int) -> list[Pair]:
        outcomes = map(outcome, jobs)
        return [(TaskRun("", new, 1, ""), TaskRun("", old, 1, "")) for new, old in outcomes]

    return run_pairs


async def verdicts(discordance: Sequence[float], tasks: int, repeats: int) -> Verdicts:
    with database() as db:
        jobs = await add_jobs(db, Split.GATE, tasks)
    random, accepted, pairs = Random(1), [], []
    for (_, gain), discordant in zip(MIX, discordance, strict=True):

        def outcome(job: Job, gain: float = gain, share: float = discordant) -> tuple[bool, bool]:
            lead = difference(random, gain, share)
            return lead > 0, lead < 0

        results = [
            await contest(
                Gate.BETTER, made_up(outcome), jobs, Claim.BETTER, SETTINGS.alpha, SETTINGS
            )
            for _ in range(repeats)
        ]
        accepted.append(fmean(result.lets_through for result in results))
        pairs.append(fmean(r.comparison.candidate.tasks for r in results if r.comparison))
    power, gain = accepted[_REFERENCE_KIND], MIX[_REFERENCE_KIND][1]
    fixed = _fixed_size(power, gain, discordance[_REFERENCE_KIND])
    return Verdicts(accepted[0], power, fmean(pairs, [share for share, _ in MIX]), fixed)


def _fixed_size(power: float, gain: float, discordant: float) -> int:
    def binomial(hits: int, tries: int, chance: float) -> float:
        return math.comb(tries, hits) * chance**hits * (1 - chance) ** (tries - hits)

    win, given = (discordant + gain) / 2 / discordant, [0.0]
    for tasks in count(1):
        # The test's power, given that this many tasks were discordant.
        enough = next(
            (w for w in range(tasks + 1) if sign_test(w, tasks - w) <= SETTINGS.alpha), tasks + 1
        )
        given.append(sum(binomial(wins, tasks, win) for wins in range(enough, tasks + 1)))
        if sum(binomial(n, tasks, discordant) * given[n] for n in range(tasks + 1)) >= power:
            break
    return tasks


async def false_promotions(
    tasks: int, discordant: float, searches: int, *, tuned: bool = False, joined: bool = False
) -> float:
    """The share of whole searches that promote one of 20 candidates, none of which is better.

    As in a colony, the incumbent is run once on each task and the tasks are used again. `tuned`
    candidates pass every task that is not sealed.
    """
    random, promoted = Random(2), 0
    with database() as db:
        gate = await add_jobs(db, Split.GATE, tasks)
        everything = [*gate, *await add_jobs(db, Split.SEALED, tasks)]
        for _ in range(searches):
            await db.write(lambda conn: conn.execute(sealed_uses.delete()).close())
            chances = {
                job.id: 0.5 if random.random() < 2 * discordant else random.choice((0, 1))
                for job in everything
            }
            old = {job: random.random() < chance for job, chance in chances.items()}

            def outcome(
                job: Job, chances: dict[str, float] = chances, old: dict[str, bool] = old
            ) -> tuple[bool, bool]:
                learnt = tuned and job.split is Split.GATE
                return learnt or random.random() < chances[job.id], old[job.id]

            promoted += await _search(SealedSet(db, SETTINGS, joined), made_up(outcome), gate)
    return promoted / searches


async def _search(sealed: SealedSet, run_pairs: RunPairs, gate: list[Job]) -> bool:
    for candidate in range(_CANDIDATES):
        if not sealed.joined:
            first = await contest(
                Gate.BETTER, run_pairs, gate, Claim.BETTER, SETTINGS.alpha, SETTINGS
            )
            if not first.lets_through:
                continue
        final = await sealed.test(run_pairs, str(candidate), "incumbent", Claim.BETTER)
        if final.lets_through or final.comparison is None:
            return final.lets_through
    return False


def _margin(repeats: int) -> float:
    """Half the width of a 95% interval."""
    return 1.96 * math.sqrt(SETTINGS.alpha * (1 - SETTINGS.alpha) / repeats)


async def main(repeats: int) -> None:
    print(f"One verdict, {repeats} times for each kind: 50% neutral, 30% -15, 10% +15, 10% +30")
    print(f"A rate near 5% is measured to within {_margin(repeats):.1%}.")
    print("discordant  tasks  false accepts  power at +15  pairs  fixed size  saving")
    for discordance, tasks in ((QUIET, 300), (NOISY, 300), (NOISIEST, 300), (QUIET, 40)):
        found = await verdicts(discordance, tasks, repeats)
        share = "-".join(dict.fromkeys(f"{f(discordance):.0%}" for f in (min, max)))
        print(
            f"{share:>10}  {tasks:5}  {found.false_accepts:13.1%}  {found.power:12.1%}  "
            f"{found.pairs:5.0f}  {found.fixed_pairs:10}  {found.fixed_pairs / found.pairs:5.1f}x"
        )
    searches = repeats // 2
    print(f"\nWhole searches among {_CANDIDATES} equal candidates, {searches} of each")
    print(f"A rate near 5% is measured to within {_margin(searches):.1%}.")
    print("candidates              tasks a split  discordant  promoted")
    for label, tasks, discordant, options in (
        ("equal", 100, 0.2, {}),
        ("equal", 100, 0.5, {}),
        ("tuned to the gate jobs", 100, 0.2, {"tuned": True}),
        ("tuned to the gate jobs", 100, 0.5, {"tuned": True}),
        ("equal, two splits", 20, 0.2, {"joined": True}),
        ("equal, two splits", 45, 0.5, {"joined": True}),
    ):
        rate = await false_promotions(tasks, discordant, searches, **options)
        print(f"{label:22}  {tasks:13}  {discordant:10.0%}  {rate:8.1%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    asyncio.run(main(parser.parse_args().repeats))
