"""What model calls cost, by agent, lineage, model and time. None of this reads the journal."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, select

from lamarck_ledger.db import now
from lamarck_ledger.money import metering, meters, tables
from lamarck_ledger.sql import total

MAX_HOURS = 24 * 366

_DAY_LENGTH = len("2027-01-03")
_meter = tables.meters.c
_METER_FIGURES = [_meter[name] for name in tables.SPENDING]


class By(StrEnum):
    AGENT = "agent"
    LINEAGE = "lineage"
    MODEL = "model"
    DAY = "day"


class Line(NamedTuple):
    name: str
    """Empty for the platform's own calls, which have no agent or lineage."""
    spent: int = 0
    spent_notional: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


def statement(
    conn: Connection,
    by: By | str,
    *,
    agent: str | None = None,
    lineage: str | None = None,
    model: str | None = None,
    since: date | None = None,
    until: date | None = None,
) -> list[Line]:
    """Days come in order, anything else dearest first. Both dates are UTC days, and included."""
    metering.flush(conn)
    by = By(by)
    equal = {By.AGENT: agent, By.LINEAGE: lineage, By.MODEL: model}
    whole_colony = agent is None and lineage is None
    if whole_colony and by in (By.MODEL, By.DAY):
        query = _grouped(_model_days(), by, equal, since, until)
    elif whole_colony and model is None and _spans_everything(conn, since, until):
        name = func.substr(_meter.key, len(by) + 2)
        query = select(name, *_METER_FIGURES).where(meters.in_scope(by), _meter.calls > 0)
    else:
        query = _grouped(tables.daily_spending.c, by, equal, since, until)
    lines = map(Line._make, conn.execute(query).all())
    if by is By.DAY:
        return sorted(lines)
    return sorted(lines, key=lambda line: (-line.spent - line.spent_notional, line.name))


def totals(conn: Connection) -> Line:
    """All model calls that the colony has made."""
    metering.flush(conn)
    row = conn.execute(select(*_METER_FIGURES).where(_meter.key == meters.TOTAL)).first()
    return Line("total", *row or ())


def burn(conn: Connection, hours: int = 24) -> list[Line]:
    """The colony's spending in each of the last UTC hours, quiet ones too. The newest is last."""
    metering.flush(conn)
    at = now(conn)
    ago = reversed(range(max(1, min(hours, MAX_HOURS))))
    names = [meters.periods(at - 3600 * count).hour for count in ago]
    span = (_meter.key >= f"hour:{names[0]}") & (_meter.key <= f"hour:{names[-1]}")
    busy = {
        row[0]: row[1:] for row in conn.execute(select(_meter.key, *_METER_FIGURES).where(span))
    }
    return [Line(name, *busy.get(f"hour:{name}", ())) for name in names]


def _spans_everything(conn: Connection, since: date | None, until: date | None) -> bool:
    days: Iterable[str] = conn.scalars(select(_meter.key).where(meters.in_scope("day"))).all()
    return all(f"day:{since or date.min}" <= day <= f"day:{until or date.max}" for day in days)


def _model_days() -> Any:
    """The meters named `model:DAY:ALIAS`, as columns."""
    start = len("model:") + 1
    day = func.substr(_meter.key, start, _DAY_LENGTH).label("day")
    model = func.substr(_meter.key, start + _DAY_LENGTH + 1).label("model")
    return select(day, model, *_METER_FIGURES).where(meters.in_scope("model")).subquery().c


def _grouped(
    columns: Any, by: By, equal: dict[By, str | None], since: date | None, until: date | None
) -> Select[Any]:
    wanted: list[ColumnElement[bool]] = [
        columns[name] == value for name, value in equal.items() if value is not None
    ]
    if since:
        wanted.append(columns.day >= since.isoformat())
    if until:
        wanted.append(columns.day <= until.isoformat())
    if by is By.AGENT:
        # Rows are stored by lineage and then agent, so this first pass needs no sorting.
        columns, wanted = _sums(columns, By.LINEAGE, By.AGENT).where(*wanted).subquery().c, []
    return _sums(columns, by).where(*wanted)


def _sums(columns: Any, *names: By) -> Select[Any]:
    groups = [columns[name] for name in names]
    sums = [total(columns[name]).label(name) for name in tables.SPENDING]
    return select(*groups, *sums).group_by(*groups)
