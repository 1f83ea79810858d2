"""Whether this colony can run, and what to do if not."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel

from lamarck.runs.sandboxes import CurrentSandboxes
from lamarck.settings.live import LiveSettings
from lamarck_gateway.models import pauses
from lamarck_gateway.models.pauses import Pause
from lamarck_gateway.models.probe import probe
from lamarck_gateway.models.settings import ModelSettings
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError


class State(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAILED = "failed"


class Check(BaseModel):
    name: str
    state: State
    detail: str
    """For a failure, with its fix."""


@dataclass(frozen=True)
class CheckupActions:
    db: Database
    settings: LiveSettings
    stop: StopMarker
    sandboxes: CurrentSandboxes
    gateway: tuple[str, int]
    environ: Mapping[str, str]

    async def examine(self) -> list[Check]:
        """It makes one short call to each model, which the treasury pays for."""
        rules, switch = await self._rules(), self._switch()
        may_spend = rules.state is switch.state is State.OK
        models = (await self.settings.last_valid()).settings.models
        sandbox, *each_model = await asyncio.gather(
            self._sandbox(), *(self._model(*model, may_spend) for model in models.items())
        )
        return [rules, switch, *sandbox, *(check for checks in each_model for check in checks)]

    async def paused_models(self) -> list[Pause]:
        return await self.db.read(pauses.paused_models)

    async def resume_model(self, alias: str) -> None:
        await self.db.write(pauses.resume_model, alias)

    async def _rules(self) -> Check:
        try:
            await self.settings.current()
        except LamarckError as error:
            return _check("settings", State.FAILED, str(error))
        return _check("settings", State.OK, "lamarck.yaml and constitution.md are valid.")

    def _switch(self) -> Check:
        if self.stop.engaged():
            fix = "The colony is stopped. `lamarck start` releases it."
            return _check("kill switch", State.FAILED, fix)
        return _check("kill switch", State.OK, "Not engaged.")

    async def _sandbox(self) -> list[Check]:
        try:
            sandboxes = await self.sandboxes.get()
        except LamarckError as error:
            return [_check("sandbox", State.FAILED, str(error))]
        limits = _check("limits", State.OK, "Hard: the kernel keeps them.")
        if not sandboxes.limits_are_hard:
            watched = (
                "Watched: a sandbox can pass its memory limit for a moment before it is killed. "
                "Docker or a delegated cgroup makes them hard; see docs/sandboxes.md."
            )
            limits = _check("limits", State.NOTE, watched)
        return [_check("sandbox", State.OK, f"{sandboxes.why}."), limits]

    async def _model(self, alias: str, model: ModelSettings, may_spend: bool) -> list[Check]:
        name = f"model {alias}"
        if model.key_env and not self.environ.get(model.key_env, "").strip():
            fix = f"{model.key_env} is not set. Export it, and restart the server if one is up."
            return [_check(name, State.FAILED, fix)]
        if paused := [pause for pause in await self.paused_models() if pause.alias == alias]:
            return [_check(name, State.FAILED, paused[-1].reason)]
        if not may_spend:
            return [_check(name, State.NOTE, "Not tried, as nothing may be spent now.")]
        found = await probe(self.db, self.gateway, alias, embeddings=model.embeddings)
        return [_check(name, State.OK if found.ok else State.FAILED, found.detail)]


def _check(name: str, state: State, detail: str) -> Check:
    return Check(name=name, state=state, detail=detail)
