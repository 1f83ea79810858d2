"""Work is counted in steps of SQLite's virtual machine, which do not depend on the hardware."""

from functools import partial

import pytest

from lamarck_ledger import events
from lamarck_ledger.budget import cap_report
from lamarck_ledger.money.accounts import standings
from lamarck_ledger.money.holds import spent_in_run
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.pages import entries
from lamarck_ledger.money.statements import burn, statement
from tests.ledger.calls import NOON, spend, spender
from tests.support.database import fund

WORK = {
    "hold and settle": partial(spend, amount=1, who=spender(run="one", limits=(("p", 900),))),
    "standings": standings,
    "cap report": cap_report,
    "burn": burn,
    "spent in a run": partial(spent_in_run, run="run"),
    "newest entries": partial(entries, limit=5),
    "entries of an agent": partial(entries, agent="ada", limit=5),
    "seeds of an agent": partial(entries, agent="ada", kind=Kind.SEED),
    "calls of a lineage": partial(entries, lineage="ada", kind=Kind.MODEL, limit=5),
    "entries of a run": partial(entries, run="run", lineage="other"),
    "entries of a rare kind": partial(entries, kind=Kind.FUNDING),
    "events of an agent": partial(events.before, agent="ada", kinds=["common"]),
    "events of rare kinds": partial(events.before, kinds=["budget.set", "cap.set"]),
    "newest of common kinds": partial(events.before, kinds=["common", "budget.set"], limit=1),
    **{f"statement by {by}": partial(statement, by=by) for by in ("agent", "model", "day")},
}


def steps(conn, work):
    counted = []
    driver = conn.connection.driver_connection
    driver.set_progress_handler(lambda: counted.append(1), 1)
    work(conn)
    standings(conn)  # Any report also writes out the meters.
    driver.set_progress_handler(None, 1)
    return len(counted)


def pad(conn, rows):
    """Other agents' history, written in bulk under ids below the real ones, and unsealed."""
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
    for insert in (
        "ledger_entries (id, at, key, kind, source, target, amount, agent, lineage, memo, run, "
        "model, permits, seal) SELECT -i, 0, 'old' || i, 'model', 'wallet:x', 'provider', 1, "
        "'x' || (i / 100), 'other', '', 'r' || (i / 5), 'm', '', x'00'",
        "events SELECT -i, 0, 'common', 'agent', 'x' || (i / 100), NULL, '{}', x'00'",
        "ledger_meters (key) SELECT 'permit:old' || i",
    ):
        conn.exec_driver_sql(f"{numbers} INSERT INTO {insert} FROM n")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("rows", [5000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_no_cost_grows_with_the_journal(db, clock, rows):
    clock.set(NOON)
    fund(db, wallets={"ada": 1000}, per_day=1, per_agent=1)
    for _ in range(6):
        db.write_sync(spend, 1)
    small = {name: db.write_sync(steps, work) for name, work in WORK.items()}
    db.write_sync(pad, rows)
    large = {name: db.write_sync(steps, work) for name, work in WORK.items()}
    assert {name: count for name, count in large.items() if count > small[name] + 200} == {}
