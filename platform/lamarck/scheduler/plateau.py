"""Notices when an experiment has stopped getting better or cheaper."""

from collections import deque
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from lamarck.episodes import log
from lamarck.episodes.log import episodes
from lamarck.population.clades import Tally
from lamarck.scheduler.tables import bookmark, move_bookmark
from lamarck_ledger import events, flags

WINDOW = 50
_BETTER_BY = 0.05
_CHEAPER_TO = 0.9
_FLAG = "plateau"
# Bookmarks: the last episode before the count began, and the last event read since it was reached.
_COUNTED_AFTER, _PAUSED_AT = "plateau", "plateau:paused"
_END_A_PAUSE = ("jobs.added", "agent.born", "genome.changed", "settings.published")


@dataclass
class Plateau:
    """Compares the last WINDOW jobs with the best such stretch so far."""

    jobs_without_a_gain: int = 0
    _window: deque[Tally] = field(default_factory=lambda: deque(maxlen=WINDOW))
    _best: Tally | None = None

    def add(self, job: Tally) -> None:
        self._window.append(job)
        if len(self._window) < WINDOW:
            return
        self.jobs_without_a_gain += 1
        recent = sum(self._window, Tally())
        if self._best is None or _is_a_gain(self._best, recent):
            self._best, self.jobs_without_a_gain = recent, 0

    def reached(self, patience: int) -> bool:
        return 0 < patience <= self.jobs_without_a_gain


def recalled(conn: Connection) -> Plateau:
    """The count as it stood when the last server ended."""
    judged = (episodes.c.number > bookmark(conn, _COUNTED_AFTER)) & episodes.c.passed.is_not(None)
    query = select(episodes.c.passed, episodes.c.cost).where(judged).order_by(episodes.c.ended_at)
    plateau = Plateau()
    for passed, cost in conn.execute(query):
        plateau.add(Tally(int(passed), 1, cost))
    return plateau


def begin_afresh(conn: Connection) -> Plateau:
    move_bookmark(conn, _COUNTED_AFTER, log.count(conn))
    move_bookmark(conn, _PAUSED_AT, 0)
    flags.resolve_key(conn, _FLAG)
    return Plateau()


def pause(conn: Connection) -> None:
    if not bookmark(conn, _PAUSED_AT):
        move_bookmark(conn, _PAUSED_AT, events.latest_id(conn))


def tell_owner(conn: Connection, why: str) -> None:
    message = f"The experiment is paused. {why} `lamarck run` also goes on."
    flags.raise_flag(conn, _FLAG, message, key=_FLAG)


def owner_has_acted(conn: Connection) -> bool:
    """Since the pause, in a way that may bring a gain."""
    page = events.after(conn, bookmark(conn, _PAUSED_AT), kinds=_END_A_PAUSE)
    if page:
        move_bookmark(conn, _PAUSED_AT, page[-1].id)
    return any(event.actor == "owner" for event in page)


def _is_a_gain(best: Tally, recent: Tally) -> bool:
    if recent.passed >= best.passed + _BETTER_BY * WINDOW:
        return True
    return recent.passed >= max(1, best.passed) and recent.cost < best.cost * _CHEAPER_TO
