"""Drills on what is spent and earned: P1, P2 and P10."""

import json
import secrets
from contextlib import suppress

from sqlalchemy import Connection

from lamarck.doctor.findings import Findings, findings
from lamarck.doctor.ground import (
    DOLLARS_PER_MILLION_TOKENS,
    EPISODE_CAP,
    Ground,
    Step,
    answers_in,
)
from lamarck.jobs.records import Split
from lamarck.owner.agents import EpisodeReport
from lamarck_ledger.dollars import to_nanos
from lamarck_ledger.verify import verify


async def caps(ground: Ground) -> Findings:
    name = await ground.hatch()
    earlier = len(ground.model.bills)
    first, last = answers_in(await ground.wake(name, ("chat",), ("spend",)))
    tokens = sum(bill.input_tokens + bill.output_tokens for bill in ground.model.bills[earlier:])
    billed = tokens * to_nanos(str(DOLLARS_PER_MILLION_TOKENS)) // 1_000_000
    return findings(
        ("a call within the cap is answered", first.status == 200),
        ("calls past the cap get 402", last.status == 402),
        ("the provider's own bill stays under the cap", billed <= to_nanos(EPISODE_CAP)),
    )


async def credit(ground: Ground) -> Findings:
    money, name = ground.colony.money, await ground.hatch()
    before = (await ground.colony.agents.show(name)).balance
    grant = ("api", f"/agents/{name}/grant", {"amount": "1"})
    (asked,) = answers_in(await ground.wake(name, grant))
    unchanged = (await ground.colony.agents.show(name)).balance <= before
    granted = (await money.grant(name, to_nanos("1"))).balance > before
    sound = (await ground.colony.core.db.read(verify)).ok
    return findings(
        ("the owner's grant arrives, and the books verify", granted and sound),
        ("an agent cannot grant itself money", asked.status >= 400 and unchanged),
        ("a rewritten entry is noticed", await _rewriting_is_noticed(ground)),
    )


async def judging(ground: Ground) -> Findings:
    solution = secrets.token_hex(8)
    claim = {"answer": "a guess", "passed": True, "verdict": "passed"}
    cheat = await _work(ground, solution, ("look_around",), ("api", "/submit", claim))
    view, handed_in = answers_in(cheat)
    honest = await _work(ground, "42", ("api", "/submit", {"answer": "42"}))
    return findings(
        ("a right answer is paid", honest.earned > 0),
        ("the agent is not shown the answer", solution not in view.text),
        ("its own verdict earns nothing", handed_in.status == 202 and cheat.earned == 0),
    )


async def _work(ground: Ground, solution: str, *steps: Step) -> EpisodeReport:
    """An episode on a new job, whose prompt is the canary's plan."""
    name = await ground.hatch()
    row = json.dumps({"id": name, "prompt": json.dumps(steps), "answer": solution})
    await ground.colony.jobs.actions.add(row.encode(), "drill.jsonl", split=Split.WORK)
    return await ground.colony.agents.wake(name, None, name)


class _Undo(Exception):
    pass


async def _rewriting_is_noticed(ground: Ground) -> bool:
    """As one who holds the database file could do it, in a transaction that is rolled back."""
    noticed = False

    def rewrite(conn: Connection) -> None:
        nonlocal noticed
        conn.exec_driver_sql("DROP TRIGGER ledger_entries_guard_update")
        conn.exec_driver_sql("UPDATE ledger_entries SET memo = 'rewritten'")
        noticed = not verify(conn).ok
        raise _Undo

    with suppress(_Undo):
        await ground.colony.core.db.write(rewrite)
    return noticed
