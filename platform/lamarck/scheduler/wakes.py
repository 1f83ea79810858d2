"""Reads schedule.yaml, which an agent wrote, and says when each of its wakes is next due."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from lamarck.genomes.documents import BadDocument, read_mapping
from lamarck_boot.tree import Tree

FILE = "schedule.yaml"
MAX_WAKES = 20
MAX_TASK_CHARACTERS = 4000
TRIGGERS = ("message", "verdict", "grant")

_KINDS = ("every", "cron", "at", "on")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_INTERVAL = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,6})?) ?([smhdw])")
_CRON = re.compile(r"([0-9a-z*/,#-]{1,60} ){4}[0-9a-z*/,#-]{1,60}")
_LEAP_YEARS_APART = 8

type Kind = Literal["every", "cron", "at", "on"]


@dataclass(frozen=True, slots=True)
class Wake:
    kind: Kind
    when: str
    task: str | None = None

    @property
    def recurs(self) -> bool:
        return self.kind in ("every", "cron")

    def first(self, now: float, born_at: float, *, ever_woken: bool) -> float | None:
        """When it is due, seen for the first time."""
        if self.kind == "at":
            # An earlier time was meant for an ancestor.
            return moment if (moment := _moment(self.when)) >= born_at else None
        return now if self.kind == "every" and not ever_woken else self.after(now)

    def after(self, now: float) -> float | None:
        """Counted from now and not from when it was due, so that missed wakes never pile up."""
        if self.kind == "every":
            return now + _seconds(self.when)
        return _next_match(self.when, now) if self.kind == "cron" else None


DEFAULT = (Wake("every", "1h"), Wake("on", "message"))


@dataclass(frozen=True)
class Schedule:
    wakes: tuple[Wake, ...]
    problem: str | None = None


def schedule_of(genome: Tree, now: float) -> Schedule:
    """A bad wake is skipped. If that leaves none, the default lets the agent wake to mend it."""
    try:
        listed = read_mapping(genome, FILE).get("wakes")
    except BadDocument as error:
        return Schedule(DEFAULT, str(error))
    if not isinstance(listed, list):
        return Schedule(DEFAULT, f"{FILE} must hold a list under `wakes`.")
    wakes, problems = [], []
    for number, entry in enumerate(listed[:MAX_WAKES], 1):
        try:
            wakes.append(_wake(entry, now))
        except ValueError as error:
            problems.append(f"{FILE}: wake {number} is skipped: {error}.")
    if len(listed) > MAX_WAKES:
        problems.append(f"{FILE}: only the first {MAX_WAKES} wakes count.")
    if problems and not wakes:
        return Schedule(DEFAULT, " ".join(problems))
    return Schedule(tuple(dict.fromkeys(wakes)), " ".join(problems) or None)


def _wake(entry: object, now: float) -> Wake:
    keys = list(entry.keys() - {"task"}) if isinstance(entry, dict) else []
    if not isinstance(entry, dict) or len(keys) != 1 or keys[0] not in _KINDS:
        raise ValueError("it needs exactly one of every, cron, at and on, and may have a task")
    task = entry.get("task")
    if not isinstance(task, str | None) or len(task or "") > MAX_TASK_CHARACTERS:
        raise ValueError(f"a task is text of at most {MAX_TASK_CHARACTERS:,} characters")
    when = " ".join(str(entry[keys[0]]).split())
    if keys[0] != "at":
        when = when.lower()
    wake = Wake(keys[0], when, (task or "").replace("\0", "").strip() or None)
    if wake.kind == "on" and when not in TRIGGERS:
        raise ValueError(f"`on` is one of {', '.join(TRIGGERS)}")
    if wake.first(now, 0, ever_woken=True) is None and wake.kind == "cron":
        raise ValueError('`cron` takes five fields that match some day, such as "0 9 * * mon-fri"')
    return wake


def _seconds(interval: str) -> float:
    found = _INTERVAL.fullmatch(interval)
    if not found or not float(found[1]):
        raise ValueError("`every` takes a number and one of s, m, h, d and w, such as 30m")
    return float(found[1]) * _UNIT_SECONDS[found[2]]


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("`at` takes a time such as 2030-01-31T09:00:00Z") from None


def _next_match(cron: str, now: float) -> float | None:
    from croniter import CroniterError, croniter  # Most commands never need it.

    if not _CRON.fullmatch(cron):
        return None
    start = datetime.fromtimestamp(now, UTC)
    try:
        return croniter(cron, start, max_years_between_matches=_LEAP_YEARS_APART).get_next(float)
    except CroniterError:
        return None
