"""What a trial found. This is the owner's to read: no agent is shown any of it."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, computed_field

from lamarck.gates.bench import TaskRun
from lamarck_ledger.dollars import Nanos

_Z_95 = 1.959964


class Claim(StrEnum):
    BETTER = "better"
    CHEAPER = "cheaper"  # And no worse, within the margin.


class Gate(StrEnum):
    PRECHECK = "precheck"
    CUSTODY = "custody"
    NO_WORSE = "no_worse"
    BETTER = "better"
    SEALED = "sealed"
    REVIEW = "review"


class Standing(StrEnum):
    PASSED = "passed"
    JOINED = "joined"  # With few tasks, the sealed test answers for the one before it too.
    FAILED = "failed"
    NO_VERDICT = "no_verdict"
    OWNER = "owner"


class Verdict(StrEnum):
    PROVEN = "proven"
    AWAITING_REVIEW = "awaiting_review"
    REFERRED = "referred"
    REJECTED = "rejected"
    NO_VERDICT = "no_verdict"


class Score(BaseModel):
    passed: int
    tasks: int
    cost: Nanos

    @classmethod
    def of(cls, runs: Sequence[TaskRun]) -> Self:
        return cls(
            passed=sum(run.passed for run in runs),
            tasks=len(runs),
            cost=sum(run.cost for run in runs),
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the pass rate."""
        if not self.tasks:
            return 0, 1
        square = _Z_95**2
        middle = self.passed + square / 2
        spread = _Z_95 * math.sqrt(self.passed * (1 - self.passed / self.tasks) + square / 4)
        whole = self.tasks + square
        return round((middle - spread) / whole, 4), round((middle + spread) / whole, 4)


class Comparison(BaseModel):
    candidate: Score
    incumbent: Score
    wins: int  # Tasks that only the candidate passed.
    losses: int

    @classmethod
    def of(cls, pairs: Sequence[tuple[TaskRun, TaskRun]]) -> Self:
        return cls(
            candidate=Score.of([pair[0] for pair in pairs]),
            incumbent=Score.of([pair[1] for pair in pairs]),
            wins=sum(new.passed > old.passed for new, old in pairs),
            losses=sum(new.passed < old.passed for new, old in pairs),
        )

    def __str__(self) -> str:
        new, old = self.candidate, self.incumbent
        return f"{new.passed} against {old.passed} of {new.tasks} tasks"


class GateResult(BaseModel):
    gate: Gate
    standing: Standing
    summary: str
    details: list[str] = []
    comparison: Comparison | None = None
    soft: bool = False  # A model judged some of the answers.

    @property
    def lets_through(self) -> bool:
        return self.standing in (Standing.PASSED, Standing.JOINED)


class Version(BaseModel):
    name: str
    commit: str


class Trial(BaseModel):
    id: int = 0
    at: float
    target: str
    claim: Claim
    candidate: Version
    incumbent: Version
    gates: list[GateResult] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        stop = next((result for result in self.gates if not result.lets_through), None)
        if stop is None:
            return Verdict.PROVEN if len(self.gates) == len(Gate) else Verdict.NO_VERDICT
        if stop.standing is Standing.OWNER:
            return Verdict.AWAITING_REVIEW if stop.gate is Gate.REVIEW else Verdict.REFERRED
        return Verdict.REJECTED if stop.standing is Standing.FAILED else Verdict.NO_VERDICT

    def result(self, gate: Gate) -> GateResult | None:
        return next((result for result in self.gates if result.gate is gate), None)
