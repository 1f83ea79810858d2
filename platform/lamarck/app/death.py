"""Wires culls, death and Charon."""

from dataclasses import dataclass
from functools import partial

from lamarck.api.agent import mortality
from lamarck.api.owner.death import cull_routes, death_routes
from lamarck.app.births import BirthParts
from lamarck.app.core import Core
from lamarck.app.parts import Part
from lamarck.owner.culls import CullActions
from lamarck.owner.death import DeathActions
from lamarck.population import clock
from lamarck.population.culls.anubis import Anubis
from lamarck.population.culls.culler import Culler
from lamarck.population.death import destroyers
from lamarck.population.death.reaper import Reaper
from lamarck.population.death.upkeep import Upkeep
from lamarck.runs.runner import SANDBOX, SCRATCH
from lamarck.sandbox.halt import kill_everything
from lamarck.sandbox.roster import Roster
from lamarck.sandbox.scratch import ScratchStore
from lamarck_charon.charon import Charon
from lamarck_charon.recipes import RecipeDestroyer
from lamarck_charon.registry import DECLARED


@dataclass(frozen=True)
class DeathParts(Part):
    """A later part adds its kinds with `charon.add`, and erases its rows by `reaper.on_death`."""

    charon: Charon
    reaper: Reaper
    culler: Culler
    upkeep: Upkeep
    culls: CullActions
    actions: DeathActions

    async def tick(self) -> None:
        """Does whatever is due. With an appeal to hear, it waits for a model."""
        await self.culler.tick()
        await self.upkeep.tick()

    async def recover(self) -> None:
        await self.culls.db.write(clock.restart)
        await self.upkeep.recover()

    async def stay_up(self, *, manual: bool) -> None:
        self.upkeep.start()

    async def close(self) -> None:
        await self.upkeep.close()


def wire_death(core: Core, births: BirthParts) -> DeathParts:
    db, settings, runs, folder = core.db, core.settings, core.runs, core.folder
    sandboxes = destroyers.SandboxDestroyer(core.sandboxes, runs, Roster(folder.state))
    sender = destroyers.RecipeSender(core.egress, core.stop, settings)
    charon = Charon(
        db,
        {
            SANDBOX: sandboxes,
            SCRATCH: destroyers.ScratchDestroyer(db, runs, ScratchStore(folder.state)),
            destroyers.PRIVATE: destroyers.PrivateDataDestroyer(
                db, runs, core.turns, core.genomes.private, folder.private_files
            ),
            DECLARED: RecipeDestroyer(sender),
            destroyers.CREDENTIALS: destroyers.CredentialsDestroyer(db, core.vault),
        },
    )
    reaper = Reaper(db, runs, core.vault, charon)
    anubis = Anubis(db, core.asker, core.secrets.redactor)
    culler = Culler(db, settings, runs, anubis, reaper, births.nursery)
    upkeep = Upkeep(db, charon, reaper, sandboxes, sender)
    culls = CullActions(db, settings, culler)
    halt = partial(kill_everything, folder.colony_id(), folder.state)
    actions = DeathActions(db, runs, core.stop, reaper, charon, upkeep, sender, halt)
    return DeathParts(
        charon,
        reaper,
        culler,
        upkeep,
        culls,
        actions,
        owner_routes=[cull_routes(culls), death_routes(actions)],
        agent_routes=[mortality.routes(db, settings, charon)],
    )
