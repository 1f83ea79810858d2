import asyncio
import itertools
import os
import random
import signal
import subprocess
import sys
from contextlib import suppress

import aiohttp
import pytest

from lamarck_boot.scripted import Reply
from lamarck_ledger.money import journal
from lamarck_ledger.money.holds import expire_holds
from lamarck_ledger.verify import verify
from tests.support.gateway import until


@pytest.fixture
def forker(rig, database_url, tmp_path, pytestconfig):
    program = [sys.executable, "-m", "tests.gateway.models.serving_process"]
    command = [*program, database_url, tmp_path, f"{rig.provider.url}/v1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, **pipes) as process:
        yield process


@pytest.mark.parametrize("kills", [3, pytest.param(100, marks=pytest.mark.slow)])
async def test_after_sigkill_under_load_nothing_served_is_unpaid_or_unseen(rig, db, forker, kills):
    moments, numbers, abandoned = random.Random(kills), itertools.count(), 0
    rig.reply = Reply("word " * 20, output_tokens=100)

    async def keep_calling(stream):
        with suppress(aiohttp.ClientError):
            while True:
                messages = [{"role": "user", "content": f"Call {next(numbers)}"}]
                assert (
                    await rig.post(messages=messages, max_tokens=100, stream=stream)
                ).status == 200

    for _ in range(kills):
        print(file=forker.stdin, flush=True)
        pid, port = map(int, forker.stdout.readline().split())
        rig.url, enough = (
            f"http://127.0.0.1:{port}",
            len(rig.provider.bills) + moments.randint(1, 8),
        )
        callers = asyncio.gather(*[keep_calling(number % 2 == 0) for number in range(8)])
        try:
            await until(lambda enough=enough: len(rig.provider.bills) >= enough)
            await asyncio.sleep(moments.uniform(0, 0.01))
        finally:
            os.kill(pid, signal.SIGKILL)
        await callers
        assert int(forker.stdout.readline()) == -signal.SIGKILL
        abandoned += len(db.write_sync(expire_holds, everything=True))
        assert rig.spent() >= rig.billed()

    assert abandoned
    assert db.read_sync(verify).problems == []
    prompts = {
        e.data["messages"][-1]["content"]: e.data["call"]
        for e in rig.entries()
        if e.kind == "prompt"
    }
    for request in rig.provider.requests:
        paid = db.read_sync(journal.find, prompts[request.body["messages"][-1]["content"]])
        assert paid.amount > 100 * 2000
