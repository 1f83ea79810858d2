"""Wires the scheduler."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lamarck.api.owner import life
from lamarck.app.births import BirthParts
from lamarck.app.core import Core
from lamarck.app.death import DeathParts
from lamarck.app.parts import Part
from lamarck.episodes.log import Episode
from lamarck.episodes.opening import Errand
from lamarck.episodes.waking import Waker
from lamarck.owner.running import Prover, RunActions
from lamarck.owner.schedules import ScheduleActions
from lamarck.scheduler import agenda
from lamarck.scheduler.breeding import Breeder
from lamarck.scheduler.dispatch import Dispatcher
from lamarck.scheduler.housekeeping import Housekeeping
from lamarck.scheduler.outage import Outage
from lamarck.scheduler.scheduler import Scheduler
from lamarck.scheduler.shift import Crew
from lamarck.scheduler.upkeep import Upkeep


@dataclass(frozen=True)
class LifeParts(Part):
    wake: Callable[[str, Errand], Awaitable[Episode]]
    scheduler: Scheduler
    housekeeping: Housekeeping
    running: RunActions
    schedules: ScheduleActions

    async def stay_up(self, *, manual: bool) -> None:
        self.housekeeping.start()
        if not manual:
            self.scheduler.stay_up()

    async def close(self) -> None:
        await self.housekeeping.close()
        await self.scheduler.close()


def wire_life(
    core: Core,
    waker: Waker,
    births: BirthParts,
    death: DeathParts,
    record_switch: Callable[[], Awaitable[None]],
    prover: Prover,
) -> LifeParts:
    db, settings, world = core.db, core.settings, core.world
    dispatcher = Dispatcher(db, settings, waker, births.nursery, Outage(world.clock))
    upkeep = Upkeep(db, core.genomes, world.clock, death.tick, waker.catch_up)
    breeder = Breeder(db, births.nursery, world.random)
    scheduler = Scheduler(Crew(db, settings, core.runs, dispatcher, upkeep, breeder, world.random))
    running = RunActions(db, settings, core.runs, scheduler, prover, core.secrets)
    schedules = ScheduleActions(db, settings, core.genomes)
    death.reaper.on_death(agenda.erase)
    return LifeParts(
        dispatcher.wake,
        scheduler,
        Housekeeping(settings, upkeep, record_switch),
        running,
        schedules,
        owner_routes=[life.routes(running, schedules)],
    )
