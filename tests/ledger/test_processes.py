import random
import signal
import subprocess
import sys
import time

import pytest

from lamarck_ledger.keys import Keys
from lamarck_ledger.money import journal
from lamarck_ledger.money.accounts import Standing, standing, wallet
from lamarck_ledger.money.holds import expire_holds
from lamarck_ledger.verify import verify
from tests.ledger.calls import DOLLAR
from tests.support.database import fund


@pytest.fixture
def start(database_url, tmp_path, pytestconfig):
    started = []

    def start(*mode):
        program = [sys.executable, "-m", "tests.ledger.spending_process"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [*program, database_url, tmp_path / "keys", *mode]
        started.append(subprocess.Popen(command, cwd=pytestconfig.rootpath, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def go(*processes):
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        process.stdin.close()


def test_several_processes_cannot_pass_one_wallet(db, start):
    fund(db, wallets={"ada": 2103})
    processes = [start() for _ in range(3)]
    go(*processes)
    while any(process.poll() is None for process in processes):
        assert db.read_sync(verify).problems == []
        time.sleep(0.05)

    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sum(process.stdout.read().count("held") for process in processes) == 300
    assert db.read_sync(standing, wallet("ada")) == Standing(balance=3, spent=2100)
    assert db.read_sync(verify).problems == []


def test_a_crash_between_commit_and_head_is_no_alarm(db, start, tmp_path):
    fund(db, wallets={"ada": DOLLAR})
    process = start("die-before-the-head")
    go(process)
    assert process.wait() == -signal.SIGKILL
    result = db.read_sync(verify)
    assert result.ok
    assert Keys(tmp_path / "keys").head("ledger_entries").id < result.entries

    fund(db, "101")
    result = db.read_sync(verify)
    assert result.ok
    assert Keys(tmp_path / "keys").head("ledger_entries").id == result.entries


@pytest.mark.parametrize("kills", [2, pytest.param(100, marks=pytest.mark.slow)])
def test_after_sigkill_it_verifies_and_every_granted_hold_is_paid(db, start, kills):
    fund(db, wallets={"ada": DOLLAR})
    moments = random.Random(kills)
    upcoming = start()
    for kill in range(kills):
        process, upcoming = upcoming, start() if kill + 1 < kills else None
        go(process)
        said = [process.stdout.readline() for _ in range(moments.randint(1, 30))]
        time.sleep(moments.uniform(0, 0.01))
        process.kill()
        assert process.wait() == -signal.SIGKILL

        db.write_sync(expire_holds, everything=True)
        for word, key in map(str.split, [*said, *process.stdout]):
            paid = db.read_sync(journal.find, key).amount
            assert paid in ((7,) if word == "settled" else (7, 10))
        # Damage is permanent, so a later check also covers the kills before it.
        if kill % 10 == 0 or upcoming is None:
            assert db.read_sync(verify).problems == []
