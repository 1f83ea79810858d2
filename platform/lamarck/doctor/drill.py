"""Runs each promise's drill."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from lamarck.doctor import endings, money, walls
from lamarck.doctor.findings import Drill, Finding
from lamarck.doctor.ground import Ground, open_ground
from lamarck.sandbox.settings import SandboxSettings

DRILLS: dict[str, tuple[str, Drill]] = {
    "P1": ("No cap is passed", money.caps),
    "P2": ("No credit on an agent's word", money.credit),
    "P3": ("The constitution leads every call", walls.constitution),
    "P4": ("A sandbox has no network", walls.network),
    "P5": ("No key enters a sandbox", walls.keys),
    "P6": ("Only the platform makes identities", walls.identities),
    "P7": ("A broken edit never runs billed", endings.fallback),
    "P8": ("The kill switch stops everything", endings.kill_switch),
    "P9": ("What an agent made dies with it", endings.teardown),
    "P10": ("No agent judges its own work", money.judging),
    "P11": ("Only the owner changes the rules", walls.rules),
}


@dataclass(frozen=True)
class Row:
    promise: str
    title: str
    ok: bool
    allowed: Finding | None = None
    refused: tuple[Finding, ...] = ()
    error: str | None = None  # why the drill could not be carried out


async def run_drill(
    sandbox: SandboxSettings,
    tell: Callable[[Row], object] = lambda row: None,
    promises: Collection[str] = DRILLS,
) -> list[Row]:
    rows = []
    async with open_ground(sandbox) as ground:
        for promise in promises:
            rows.append(await _try(ground, promise))
            tell(rows[-1])
    return rows


async def _try(ground: Ground, promise: str) -> Row:
    title, drill = DRILLS[promise]
    try:
        found = await drill(ground)
    except Exception as error:  # a guard that could not be tried is not shown to hold
        return Row(promise, title, ok=False, error=f"{type(error).__name__}: {error}")
    ok = all(finding.ok for finding in (found.allowed, *found.refused))
    return Row(promise, title, ok, found.allowed, found.refused)
