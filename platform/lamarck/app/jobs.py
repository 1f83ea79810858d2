"""Wires the job board."""

from dataclasses import dataclass

from lamarck.api.agent import work
from lamarck.api.owner import jobs
from lamarck.app.core import Core
from lamarck.app.parts import Part
from lamarck.gates.stage import Stage
from lamarck.jobs.backlog.following import Backlogs
from lamarck.jobs.checkers.bench import Bench
from lamarck.jobs.checkers.commands import Commands
from lamarck.jobs.checkers.functions import Functions
from lamarck.jobs.checkers.rubric import Judge
from lamarck.jobs.examiner import Examiner
from lamarck.jobs.kits import Kits
from lamarck.jobs.work import Work
from lamarck.owner.backlogs import BacklogActions
from lamarck.owner.escalation import Escalation
from lamarck.owner.jobs import JobActions
from lamarck.population.scoreboard import scoreboard


@dataclass(frozen=True)
class JobParts(Part):
    actions: JobActions
    examiner: Examiner
    work: Work
    backlogs: BacklogActions


def wire_jobs(core: Core) -> JobParts:
    state, bench = core.folder.state, Bench(core.runs)
    examiner = Examiner(
        Kits(state / "jobs.git", core.secrets.redactor),
        Functions(bench, state / "recordings"),
        Commands(bench),
        Judge(core.db, core.asker, core.settings),
    )
    actions = JobActions(core.db, examiner)
    backlogs = Backlogs(core.db, examiner)
    backlog_actions = BacklogActions(core.db, backlogs)
    return JobParts(
        actions,
        examiner,
        Work(core.db, examiner, core.secrets.redactor, backlogs.reread),
        backlog_actions,
        owner_routes=[jobs.routes(actions, backlog_actions)],
        agent_routes=[work.routes(core.db, core.settings, scoreboard)],
    )


def wire_escalation(core: Core, stage: Stage) -> Part:
    escalation = Escalation(core.db, core.settings, core.genomes, stage)
    return Part(owner_routes=[jobs.escalation_routes(escalation)])
