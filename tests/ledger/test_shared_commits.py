"""Meters are written once for each commit. That must never show."""

import asyncio
import random

import pytest

from lamarck_ledger.budget import cap_report, set_cap
from lamarck_ledger.db import Database
from lamarck_ledger.money.accounts import standing, standings, wallet
from lamarck_ledger.money.caps import OverBudget
from lamarck_ledger.money.holds import expire_holds, settle
from lamarck_ledger.money.statements import burn, statement, totals
from lamarck_ledger.money.transfers import return_estate
from lamarck_ledger.verify import verify
from tests.ledger.calls import NOON, behind_a_busy_writer, spend, spender, take
from tests.support.database import fund


def random_write(dice, number):
    agent, amount = dice.choice(["ada", "bob", "cy"]), dice.randint(1, 90)
    who = spender(agent, limits=((f"{agent}{number // 50}", 400),))
    steps = [
        *[lambda conn: spend(conn, amount, who, key=f"a{number}")] * 4,
        lambda conn: take(conn, amount, who, key=f"b{number}", minimum=1),
        lambda conn: settle(conn, take(conn, amount, who, key=f"c{number}"), 0),
        lambda conn: expire_holds(conn, everything=True),
        lambda conn: set_cap(conn, "agent", agent, amount * 40),
        lambda conn: return_estate(conn, agent) if number > 170 else None,
        lambda conn: standing(conn, wallet(agent)),
        lambda conn: statement(conn, "day", agent=agent),
        *(standings, cap_report, totals, burn),
    ]
    chosen, fails = dice.sample(steps, 3), dice.random() < 0.3

    def write(conn):
        try:
            results = [step(conn) for step in chosen]
        except OverBudget as refusal:
            raise RuntimeError(str(refusal)) from None
        if fails:
            raise RuntimeError("undone")
        return results

    return write


@pytest.mark.parametrize("seed", range(3))
async def test_one_shared_commit_gives_what_a_commit_each_gives(db, clock, tmp_path, seed):
    clock.set(NOON)
    apart = Database(f"sqlite:///{tmp_path}/apart.db", tmp_path / "other-keys", clock)
    apart.create_all()
    for each in (db, apart):
        fund(each, wallets={"ada": 2000, "bob": 2000, "cy": 900})
    dice = random.Random(seed)
    writes = [random_write(dice, number) for number in range(200)]

    expected = [(await asyncio.gather(apart.write(w), return_exceptions=True))[0] for w in writes]
    tasks, leave, _ = await behind_a_busy_writer(db, *[(write,) for write in writes])
    leave.set()
    together = await asyncio.gather(*tasks, return_exceptions=True)

    for got, wanted in zip(together, expected, strict=True):
        assert got == wanted or repr(got) == repr(wanted)
    assert db.read_sync(totals) == apart.read_sync(totals)
    assert db.read_sync(totals).calls > 30
    assert db.read_sync(verify).problems == []
    apart.close()
