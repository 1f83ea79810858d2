"""Gate 3: each capability that the owner declared still holds, allowing for noise."""

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase

from lamarck.gates.contest import Pair, RunPairs, each_once
from lamarck.gates.evidence import Comparison, Gate, GateResult, Standing
from lamarck.gates.settings import GateSettings
from lamarck.jobs.records import Job

# The question is about these very jobs, so a few are run again until a loss could show.
_PAIRS = 20
_MAX_ATTEMPTS = 8
_CHANCE_OF_A_FALSE_ALARM = 0.05


def sign_test(wins: int, losses: int) -> float:
    """The chance of at least this many wins between equals."""
    total = wins + losses
    return float(sum(math.comb(total, count) for count in range(wins, total + 1)) / 2**total)


async def capabilities_hold(
    run_pairs: RunPairs, jobs: Sequence[Job], settings: GateSettings
) -> GateResult:
    """`jobs` are all that are not sealed."""
    details, soft = [], False
    for name, patterns in settings.capabilities.items():
        chosen = each_once(job for job in jobs if any(fnmatchcase(job.id, p) for p in patterns))
        if not chosen:
            summary = f"The capability {name} matches no work or gate job (gates.capabilities)."
            return GateResult(gate=Gate.NO_WORSE, standing=Standing.NO_VERDICT, summary=summary)
        soft = soft or any(job.soft for job in chosen)
        comparison = await _compare(run_pairs, chosen[: settings.max_tasks])
        details.append(f"{name}: {comparison}")
        if sign_test(comparison.losses, comparison.wins) <= _CHANCE_OF_A_FALSE_ALARM:
            return GateResult(
                gate=Gate.NO_WORSE,
                standing=Standing.FAILED,
                summary=f"The capability {name} got worse: {comparison}.",
                details=details,
                comparison=comparison,
                soft=soft,
            )
    held = "every capability holds" if details else "no capability is declared"
    summary = f"It passes its self-test, and {held}."
    return GateResult(
        gate=Gate.NO_WORSE, standing=Standing.PASSED, summary=summary, details=details, soft=soft
    )


async def _compare(run_pairs: RunPairs, jobs: Sequence[Job]) -> Comparison:
    pairs: list[Pair] = []
    for attempt in range(min(_MAX_ATTEMPTS, math.ceil(_PAIRS / len(jobs)))):
        pairs += await run_pairs(jobs, attempt)
    return Comparison.of(pairs)
