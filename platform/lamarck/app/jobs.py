"""Wires the job board."""

from dataclasses import dataclass

from lamarck.api.agent import work
from lamarck.api.owner import jobs
from lamarck.app.core import Core
from lamarck.app.parts import Part
from lamarck.owner.jobs import JobActions
from lamarck.population.scoreboard import scoreboard


@dataclass(frozen=True)
class JobParts(Part):
    actions: JobActions


def wire_jobs(core: Core) -> JobParts:
    actions = JobActions(core.db)
    return JobParts(
        actions,
        owner_routes=[jobs.routes(actions)],
        agent_routes=[work.routes(core.db, core.settings, scoreboard)],
    )
