"""Wires the owner's actions that only the console and the Owner API use."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

from lamarck.app.colony import Colony
from lamarck.owner.access import AccessActions
from lamarck.owner.background_run import BackgroundRun
from lamarck.owner.books import Books
from lamarck.owner.helper import Helper
from lamarck.owner.heredity import HeredityReports
from lamarck.owner.overview import OverviewReports
from lamarck.owner.roster import Roster
from lamarck.owner.scores import Scores
from lamarck.owner.transcripts import TranscriptReports
from lamarck.owner.webhook import Webhook


@dataclass(frozen=True)
class Reports:
    access: AccessActions
    background: BackgroundRun
    books: Books
    helper: Helper
    heredity: HeredityReports
    overview: OverviewReports
    roster: Roster
    scores: Scores
    transcripts: TranscriptReports
    webhook: Webhook


def wire_reports(colony: Colony, stack: AsyncExitStack) -> Reports:
    core = colony.core
    db, folder = core.db, core.folder
    books, helper, scores = Books(db, folder.keys), Helper(), Scores(db)
    stack.push_async_callback(books.close)
    stack.push_async_callback(helper.close)
    background = BackgroundRun(db, colony.life.running)
    stack.push_async_callback(background.end)
    return Reports(
        access=AccessActions(db, core.settings),
        background=background,
        books=books,
        helper=helper,
        heredity=HeredityReports(db, colony.genomes, folder.genomes, helper),
        overview=OverviewReports(db, scores),
        roster=Roster(db, core.settings),
        scores=scores,
        transcripts=TranscriptReports(db),
        webhook=Webhook(db, core.settings, folder, core.world.environ),
    )
