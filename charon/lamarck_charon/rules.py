"""In what order resources go, and how long Charon keeps trying."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lamarck_charon.registry import Resource


@dataclass(frozen=True, slots=True)
class Patience:
    """With the defaults, Charon gives up after about twenty minutes."""

    attempts: int = 6
    first_delay_seconds: float = 10
    timeout_seconds: float = 60
    """For one attempt: destroying and checking together."""

    def delay_seconds(self, failures: int) -> float | None:
        """The wait before the next attempt, or None when it is time to give up."""
        if failures >= self.attempts:
            return None
        return self.first_delay_seconds * 3.0 ** (failures - 1)


def unblocked(condemned: Sequence[Resource], last_kinds: Collection[str]) -> list[Resource]:
    """Of one agent's condemned resources, those that nothing else among them still needs.

    What has been given up on is not among them, so it keeps nothing else running.
    """
    turn = [each for each in condemned if each.kind not in last_kinds] or condemned
    # A resource can only depend on older ones, so there is no cycle and one is always free.
    needed = {need for each in turn for need in each.depends_on}
    return [each for each in turn if each.id not in needed]
