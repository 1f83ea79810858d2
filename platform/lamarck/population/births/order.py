"""A birth that has been asked for."""

from dataclasses import dataclass, field

from lamarck.mutation.settings import Operator
from lamarck_boot.tree import Tree
from lamarck_ledger.errors import Conflict
from lamarck_ledger.events import Actor


class Refused(Conflict):
    """A rule forbids this birth."""


@dataclass(frozen=True)
class Order:
    by: Actor
    name: str | None = None  # None: the platform names it.
    parent: str | None = None
    # A founder may start from this version of another agent's genome, in place of the template.
    version: str | None = None
    promoted: str | None = None  # Or from this commit: the champion that passed the gates.
    files: Tree = field(default_factory=dict)  # The owner's, laid over the rest.
    style: str | None = None
    seed: int | None = None
    mutate: bool = False
    operator: Operator | None = None
    random_seed: int | None = None
    letter: str = ""
    unfinished: tuple[str, ...] = ()
    founders_left: int = 1  # In this batch, this one included. They share default seeds evenly.
