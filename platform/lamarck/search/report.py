"""What a search leaves the owner: its best candidate, and how far that is proven."""

import math

from pydantic import BaseModel, computed_field
from sqlalchemy import Connection, select

from lamarck.gates.evidence import Comparison, Score, Trial, Verdict
from lamarck.jobs.records import Split
from lamarck.search.tables import reports
from lamarck.search.wording import money, share
from lamarck_ledger.dollars import Nanos
from lamarck_ledger.errors import NotFound

_HEADLINES = {
    Verdict.PROVEN: "{name} passed every gate against {founder}.",
    Verdict.AWAITING_REVIEW: "{name} passed the sealed test against {founder}. No second vendor "
    "has reviewed it, so read the change yourself.",
}


class Row(BaseModel):
    label: str
    score: Score


class Report(BaseModel):
    founder: str
    best: str
    trial: Trial | None = None
    """The best candidate's. There is none when nothing differed from the founder."""
    others: list[Trial] = []
    measured_on: Split | None = None
    comparison: Comparison | None = None
    retries: Score | None = None
    """The founder, trying again wherever the checker rejected its answer."""
    search_cost: Nanos = 0
    """All that the colony has spent on models, less its reports."""
    report_cost: Nanos = 0
    notes: list[str] = []
    diff: str = ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def proven(self) -> bool:
        """Whether the sealed test and every gate before it were passed."""
        return self.trial is not None and self.trial.verdict in _HEADLINES

    @property
    def headline(self) -> str:
        if self.trial is None:
            same = self.best == self.founder
            return f"Nothing beat {self.founder}." if same else f"{self.best} is best, UNPROVEN."
        if self.proven:
            return _HEADLINES[self.trial.verdict].format(name=self.best, founder=self.founder)
        unproven = f"{self.best} is the best candidate, UNPROVEN."
        if self.comparison and self.comparison.losses > self.comparison.wins:
            return f"{unproven} It passed fewer tasks than {self.founder}, so keep that."
        return f"{unproven} {self.trial.gates[-1].summary}"

    @property
    def rows(self) -> list[Row]:
        if self.comparison is None:
            return []
        scores = {
            f"{self.founder} (founder)": self.comparison.incumbent,
            f"{self.founder} with retries": self.retries,
            f"{self.best} (best)": self.comparison.candidate,
        }
        return [Row(label=label, score=score) for label, score in scores.items() if score]

    @property
    def gain(self) -> str:
        """Agresti and Min's 95% interval for a paired difference."""
        if self.comparison is None:
            return ""
        wins, losses = self.comparison.wins, self.comparison.losses
        tasks = self.comparison.candidate.tasks
        middle = (wins - losses) / (tasks + 2)
        spread = 1.96 * math.sqrt(wins + losses + 1 - middle**2 * (tasks + 2)) / (tasks + 2)
        low, high = max(-1, middle - spread), min(1, middle + spread)
        return (
            f"{(wins - losses) / tasks * 100:+.0f} points "
            f"(95% interval {low * 100:+.0f} to {high * 100:+.0f})"
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> list[str]:
        lines = [self.headline]
        if rows := self.rows:
            width = max(len(row.label) for row in rows)
            lines.append(f"On {rows[0].score.tasks} {self.measured_on} tasks:")
            lines += [
                f"  {row.label:{width}}  {share(row.score)}  {money(row.score.cost)}"
                for row in rows
            ]
            lines.append(f"Gain: {self.gain}. The search cost {money(self.search_cost)}.")
        return lines + self.notes


def store(conn: Connection, report: Report) -> None:
    conn.execute(reports.insert().values(report=report.model_dump()))


def cost_of_all(conn: Connection) -> int:
    stored = conn.scalars(select(reports.c.report))
    return sum(Report.model_validate(each).report_cost for each in stored)


def latest(conn: Connection) -> Report:
    found = conn.scalar(select(reports.c.report).order_by(reports.c.id.desc()).limit(1))
    if found is None:
        raise NotFound("There is no report yet. `lamarck run` ends with one.")
    return Report.model_validate(found)
