"""What a drill reports."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lamarck.doctor.ground import Ground


@dataclass(frozen=True)
class Finding:
    expected: str
    ok: bool


@dataclass(frozen=True)
class Findings:
    """A refusal proves nothing unless the same road is open to what is allowed."""

    allowed: Finding
    refused: tuple[Finding, ...]


type Drill = Callable[[Ground], Awaitable[Findings]]


def findings(allowed: tuple[str, bool], *refused: tuple[str, bool]) -> Findings:
    return Findings(Finding(*allowed), tuple(Finding(*each) for each in refused))
