"""Gates 4 and 5: runs two subjects on the same tasks until the sequential test can say."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import batched

from lamarck.gates.bench import TaskRun
from lamarck.gates.evidence import Claim, Comparison, Gate, GateResult, Standing
from lamarck.gates.sequential import Decision, PairedTest
from lamarck.gates.settings import GateSettings
from lamarck.jobs.records import Job

type Pair = tuple[TaskRun, TaskRun]  # The candidate's, then the incumbent's.
type RunPairs = Callable[[Sequence[Job], int], Awaitable[list[Pair]]]  # Jobs, and the attempt.

# The saving that is worth finding, as a share of what both spent on a task: about a fifth cheaper.
_SAVING = 0.1


def each_once(jobs: Iterable[Job]) -> list[Job]:
    """Without duplicates, and in an order that has nothing to do with how they were written."""
    distinct = {job.fingerprint: job for job in jobs}
    return [distinct[fingerprint] for fingerprint in sorted(distinct)]


async def contest(
    gate: Gate,
    run_pairs: RunPairs,
    jobs: Sequence[Job],
    claim: Claim,
    alpha: float,
    settings: GateSettings,
) -> GateResult:
    jobs = each_once(jobs)
    if len(jobs) < settings.min_tasks:
        return too_few(gate, len(jobs), settings)
    referee = Referee(claim, len(jobs), alpha, settings)
    pairs: list[Pair] = []
    for batch in batched(jobs, max(1, settings.parallel // 2)):
        for pair in await run_pairs(batch, 0):
            if not referee.finished:
                referee.add(*pair)
                pairs.append(pair)
        if referee.finished:
            break
    comparison = Comparison.of(pairs)
    standing, finding = referee.finding(comparison)
    return GateResult(
        gate=gate,
        standing=standing,
        summary=f"{finding}: {comparison}.",
        details=[
            f"{comparison.wins} passed only by the candidate, {comparison.losses} only by the "
            f"incumbent. The evidence is {referee.passes.evidence:.3g}, and {1 / alpha:.3g} proves."
        ],
        comparison=comparison,
        soft=any(job.soft for job in jobs[: len(pairs)]),
    )


def too_few(gate: Gate, tasks: int, settings: GateSettings) -> GateResult:
    split = "sealed" if gate is Gate.SEALED else "gate"
    return GateResult(
        gate=gate,
        standing=Standing.NO_VERDICT,
        summary=f"Too few tasks: {tasks} can be used, and {settings.min_tasks} are needed. "
        f"Add more: in a colony, with `lamarck jobs add FILE --split {split}`.",
    )


class Referee:
    """A claim of two parts needs both proven, so each may have the whole alpha."""

    def __init__(self, claim: Claim, tasks: int, alpha: float, settings: GateSettings) -> None:
        cheaper, least = claim is Claim.CHEAPER, settings.min_tasks
        bar, gain = (-settings.margin, settings.margin) if cheaper else (0, settings.gain)
        self.passes = PairedTest(tasks, alpha, gain, least, bar)
        self.costs = PairedTest(tasks, alpha, _SAVING, least) if cheaper else None
        self._tests = [self.passes, *([self.costs] if self.costs else [])]

    def add(self, new: TaskRun, old: TaskRun) -> None:
        if not self.passes.finished:
            self.passes.add(new.passed - old.passed)
        if self.costs and not self.costs.finished:
            self.costs.add((old.cost - new.cost) / max(1, old.cost + new.cost))

    @property
    def finished(self) -> bool:
        over = [test for test in self._tests if test.finished]
        return len(over) == len(self._tests) or any(t.decision is not Decision.PROVEN for t in over)

    def finding(self, comparison: Comparison) -> tuple[Standing, str]:
        if self.passes.decision is Decision.REFUTED:
            return Standing.FAILED, "Worse" if self.costs else "Not better by the gain looked for"
        # Small savings on most tasks can hide a large loss on a few, so the sum must be less too.
        dearer = comparison.candidate.cost >= comparison.incumbent.cost
        if self.costs and (dearer or self.costs.decision is Decision.REFUTED):
            return Standing.FAILED, "Not cheaper"
        if any(test.decision is not Decision.PROVEN for test in self._tests):
            return Standing.NO_VERDICT, "The tasks ran out before it could be told from noise"
        return Standing.PASSED, "Cheaper, and no worse" if self.costs else "Better"
