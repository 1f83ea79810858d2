"""What every operator returns, and the two ways in which one comes to nothing."""

import json
import re
from dataclasses import dataclass

from lamarck_boot.tree import Tree
from lamarck_ledger.errors import LamarckError

_MAX_LABEL_CHARACTERS = 24


@dataclass(frozen=True)
class Mutant:
    files: Tree
    origin: str  # The platform's words. Whatever an agent chose has been through `label`.
    reason: str = ""  # A model's words.


class Inapplicable(LamarckError):
    """The genome gives this operator nothing to work on. It does not count against its record."""


class Unusable(LamarckError):
    """The model's reply was not the change that was asked for."""


def label(value: object) -> str:
    """A name or value that an agent chose, made short and plain enough to be sealed for good."""
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", text[:_MAX_LABEL_CHARACTERS])
