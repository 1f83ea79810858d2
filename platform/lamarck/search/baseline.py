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
    solved = {run.job for run in first if run.passed}
    answers = {(run.job, run.digest) for run in first}

    def short(cause: str) -> tuple[Score, str]:
        share = score.cost * 100 // max(1, allowance)
        return score, f"{cause}, at {share}% of what the search and its best candidate cost"

    for attempt in range(1, most + 1):
        # One job may repeat an answer by chance. When they all do, more tries would too.
        known = len(answers)
        for job in [job for job in jobs if job.id not in solved]:
            if score.cost >= allowance:
                break
            try:
                (run,) = await bench.run(founder, [job], attempt)
            except Interrupted:
                return short("the money or the provider gave out")
            score.passed += run.passed
            score.cost += run.cost
            answers.add((run.job, run.digest))
            if run.passed:
                solved.add(job.id)
        if score.cost >= allowance or len(solved) == len(jobs):
            break
        if len(answers) == known:
            return score, "a whole round of them gave no new answer"
    if len(solved) == len(jobs):
        return score, "every job had passed"
    if score.cost >= allowance:
        return score, "they had cost as much as the search and its best candidate"
    return short(f"each job had had {most} (search.retries)")
