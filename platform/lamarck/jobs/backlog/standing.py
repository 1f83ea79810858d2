"""Where each item stands, from the file as it reads now and from what has been tried."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from lamarck.jobs.backlog.document import Backlog, Item
from lamarck.jobs.backlog.turns import Outcome, Turn

_TO_DO = {"todo", "to do", "open", "ready", "new"}
_DONE = {"done", "closed", "merged", "complete", "completed", "finished"}


class State(StrEnum):
    DONE = "done"  # The file says so.
    ACCEPTED = "accepted"
    READY = "ready"
    WAITING = "waiting"
    GATED = "gated"
    BLOCKED = "blocked"
    FAILED = "failed"
    UNFIT = "unfit"
    HELD = "held"


@dataclass(frozen=True)
class Standing:
    item: Item
    state: State
    why: str = ""
    last: Turn | None = None
    """The turn that was accepted, or else the last that failed."""


def standings(
    backlog: Backlog, history: Sequence[Turn], head: str, survives: Callable[[Turn], bool]
) -> dict[int, Standing]:
    """`survives` says whether accepted work is still in the repository."""
    turns: dict[int, list[Turn]] = {}
    for turn in history:
        turns.setdefault(turn.item, []).append(turn)
    found = {
        number: _own(backlog, item, turns.get(number, []), head, survives)
        for number, item in backlog.items.items()
    }
    finished = {n for n, each in found.items() if each.state in (State.DONE, State.ACCEPTED)}
    for number, each in found.items():
        lacking = [n for n in each.item.depends_on if n not in finished]
        if each.state is State.READY and lacking:
            named = (str(n) if n in found else f"{n} (which is not in the file)" for n in lacking)
            found[number] = replace(each, state=State.WAITING, why=f"For {', '.join(named)}.")
    return found


def _own(
    backlog: Backlog, item: Item, turns: list[Turn], head: str, survives: Callable[[Turn], bool]
) -> Standing:
    accepted = [t for t in turns if t.outcome is Outcome.ACCEPTED and t.title == item.title]
    current = [turn for turn in turns if turn.version == backlog.version_of(item)]
    if item.status in _DONE:
        return Standing(item, State.DONE)
    if accepted and survives(accepted[-1]):
        return Standing(item, State.ACCEPTED, accepted[-1].note, accepted[-1])
    if accepted and accepted[-1] in current:
        why = f"{accepted[-1].branch} is gone, unmerged. Mark it done, or edit it to try again."
        return Standing(item, State.HELD, why)
    if item.gated:
        return Standing(item, State.GATED, "It waits for a person. `Gate: approved` releases it.")
    if item.status not in _TO_DO:
        return Standing(item, State.HELD, f"Its status is {item.status!r:.40}, not todo.")
    if not item.checks:
        return Standing(item, State.UNFIT, "It has no Check, so nothing could show it done.")
    for turn in current:
        if turn.outcome is Outcome.BLOCKED:
            return Standing(item, State.BLOCKED, turn.note)
        if turn.outcome is Outcome.UNFIT and turn.base == head:
            return Standing(item, State.UNFIT, turn.note)
    failed = [turn for turn in current if turn.outcome is Outcome.FAILED]
    if len(failed) >= backlog.header.attempts:
        return Standing(
            item, State.FAILED, f"{len(failed)} attempts. {failed[-1].note}", failed[-1]
        )
    return Standing(item, State.READY, last=failed[-1] if failed else None)
