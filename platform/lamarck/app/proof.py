"""Wires trials, gates and the search."""

from dataclasses import dataclass

from lamarck.app.births import BirthParts
from lamarck.app.core import Core
from lamarck.app.jobs import JobParts
from lamarck.app.parts import Part
from lamarck.episodes.waking import Waker


@dataclass(frozen=True)
class ProofParts(Part):
    pass


def wire_proof(core: Core, waker: Waker, births: BirthParts, jobs: JobParts) -> ProofParts:
    return ProofParts()
