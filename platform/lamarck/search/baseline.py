"""The yardstick for any search: what the founder does with the same money, spent on retries.

The checker picks the attempt that passed, which flatters the founder. That is the point.
"""

from collections.abc import Sequence

from lamarck.gates.bench import Bench
from lamarck.gates.evidence import Score
from lamarck.gates.stage import Interrupted
from lamarck.gates.subjects import Subject
from lamarck.jobs.records import Job


async def with_retries(
    bench: Bench, founder: Subject, jobs: Sequence[Job], allowance: int, most: int
) -> tuple[Score, str]:
    """The score, and why the retries ended."""
    first = await bench.run(founder, jobs)
    score = Score.of(first)
    answers = {run.job: {run.digest} for run in first if not run.passed}
    for attempt in range(1, most + 1):
        for job in [job for job in jobs if job.id in answers]:
            if score.cost >= allowance:
                return score, "they had cost as much as the search and its best candidate"
            try:
                (run,) = await bench.run(founder, [job], attempt)
            except Interrupted:
                return score, "the money or the provider gave out"
            score.passed += run.passed
            score.cost += run.cost
            if run.passed or run.digest in answers[job.id]:
                del answers[job.id]
            else:
                answers[job.id].add(run.digest)
    if answers:
        return score, f"each job had had {most} (search.retries)"
    return score, "every job had passed or repeated an answer"
