"""Gate 1: whether a target may change at all just now."""

from enum import IntEnum
from typing import NamedTuple

from lamarck.gates.custody import covers, is_target
from lamarck.gates.settings import GateSettings


class Clearance(IntEnum):
    """The values are `lamarck precheck`'s exit codes."""

    PROCEED = 0
    SWITCHED_OFF = 10
    PAUSED = 11
    DOUBT = 12


class Precheck(NamedTuple):
    clearance: Clearance
    reason: str


def precheck(settings: GateSettings, stopped: bool, target: str | None) -> Precheck:
    if stopped:
        return Precheck(
            Clearance.SWITCHED_OFF, "The colony is stopped. `lamarck start` releases it."
        )
    if not settings.enabled:
        return Precheck(Clearance.SWITCHED_OFF, "The gates are switched off (gates.enabled).")
    if target is None:
        return Precheck(Clearance.PROCEED, "The gates are on.")
    if any(covers(paused, target) or covers(target, paused) for paused in settings.paused):
        return Precheck(Clearance.PAUSED, f"Changes to {target} are paused (gates.paused).")
    if not is_target(target):
        return Precheck(
            Clearance.DOUBT,
            f"{target!r:.80} is not a target. Use harness, model, genome or a document's path.",
        )
    return Precheck(Clearance.PROCEED, f"The gates are on, and {target} is not paused.")
