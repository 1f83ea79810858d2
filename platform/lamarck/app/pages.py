"""Every page of the console, in the order of its tabs. A new page is one line here."""

import asyncio

from fastapi import FastAPI

from lamarck.app.colony import Colony
from lamarck.app.lock import Address
from lamarck.app.reports import Reports
from lamarck.console.app import console_app
from lamarck.console.pages import (
    access,
    agents,
    cull,
    frame,
    genomes,
    inbox,
    jobs,
    ledger,
    overview,
    run,
    settings,
    spawn,
    transcripts,
    tree,
    trials,
)


def wire_pages(
    colony: Colony, reports: Reports, address: Address, closing: asyncio.Event
) -> FastAPI:
    core, whole, results = colony.core, colony.whole, colony.proof.results
    pages = [
        frame.pages(whole, colony.safety, reports.access, closing),
        overview.pages(reports.overview, whole),
        tree.pages(reports.roster, reports.scores),
        agents.pages(
            reports.roster,
            colony.agents,
            colony.money,
            whole,
            colony.death.actions,
            colony.life.schedules,
        ),
        genomes.pages(colony.agents, colony.genomes, reports.heredity, reports.helper, results),
        transcripts.pages(colony.agents, reports.transcripts),
        inbox.pages(whole, colony.checkup.actions),
        jobs.pages(colony.jobs.actions, colony.jobs.backlogs),
        run.pages(reports.background, results, colony.checkup.actions),
        spawn.pages(colony.births.actions, whole),
        cull.pages(colony.death.culls, colony.death.actions, reports.roster),
        trials.pages(colony.proof.trials, colony.proof.promotion),
        settings.pages(whole, colony.money, colony.safety),
        access.pages(reports.access, reports.webhook, address.url),
        ledger.pages(reports.books, colony.money, whole),
    ]
    return console_app(core.folder, reports.access, whole, core.db.clock, pages)
