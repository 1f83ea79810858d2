"""Where checkers run code: a fresh sandbox with no token, which reaches nothing."""

import functools
import secrets
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from lamarck.jobs.records import CheckerFailed, CheckInterrupted
from lamarck.runs.runner import Runs
from lamarck.sandbox.spec import Ending, Launch, Outcome
from lamarck_boot.tree import File, Tree
from lamarck_ledger.errors import Conflict, LamarckError


@functools.cache
def programs(*names: str) -> Tree:
    return {name: File(files("lamarck.jobs.inside").joinpath(name).read_bytes()) for name in names}


@dataclass(frozen=True)
class Bench:
    runs: Runs

    async def run(self, command: str, genome: Tree, seconds: float, **more: Any) -> Outcome:
        """Returns only endings that are the code's own doing. `more` are fields of Launch."""
        launch = Launch(f"check-{secrets.token_hex(6)}", command, genome, {}, seconds, **more)
        try:
            outcome = await self.runs.run(launch, None)
        except LamarckError as error:
            try:
                self.runs.require_started()
            except Conflict as stopped:
                raise CheckInterrupted(str(stopped)) from None
            raise CheckerFailed(str(error)) from None
        if outcome.ending is Ending.KILLED:
            raise CheckInterrupted(f"The check was interrupted: {outcome.detail}.")
        if outcome.ending is Ending.LOST:
            raise CheckerFailed(f"The checker's sandbox failed: {outcome.detail}.")
        return outcome
