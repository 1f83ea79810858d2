"""Fixtures: `db` on SQLite, with every imported module's tables, and the `clock` that it reads."""

import time

import pytest

from lamarck_ledger.budget import BudgetSettings, apply_budget
from lamarck_ledger.db import Database
from lamarck_ledger.money.accounts import TREASURY, wallet
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer


class Clock:
    """Real time plus whatever a test adds, or a fixed time after `set`."""

    def __init__(self):
        self._fixed = None
        self._offset_seconds = 0.0

    def __call__(self):
        return (time.time() if self._fixed is None else self._fixed) + self._offset_seconds

    def advance(self, seconds):
        self._offset_seconds += seconds

    def set(self, epoch_seconds):
        self._fixed, self._offset_seconds = epoch_seconds, 0.0


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/colony.db"


@pytest.fixture
def db(database_url, tmp_path, clock):
    database = Database(database_url, tmp_path / "keys", clock)
    database.create_all()
    yield database
    database.close()


def fund(db, total="100", wallets=None, **caps):
    """Applies a budget, in dollars, and seeds each named wallet, in nano-dollars."""
    db.write_sync(apply_budget, BudgetSettings(total=total, **caps))
    for agent, amount in (wallets or {}).items():
        db.write_sync(
            transfer,
            key=f"seed:{agent}",
            kind=Kind.SEED,
            source=TREASURY,
            target=wallet(agent),
            amount=amount,
            agent=agent,
        )
