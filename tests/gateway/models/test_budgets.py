"""P1: what the provider itself counts never costs more than any cap."""

import asyncio
import json
import threading
from collections import Counter

import pytest

from lamarck_boot.scripted import Reply
from lamarck_gateway import permits
from lamarck_gateway.models import pauses, retention, transcripts
from lamarck_gateway.models.settings import GatewaySettings
from lamarck_ledger import flags
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import NotFound
from lamarck_ledger.money.statements import statement
from lamarck_ledger.verify import verify
from tests.support import postgres as postgres_support
from tests.support.database import fund
from tests.support.gateway import PRICE, open_rig, until

postgres, each_database_url = postgres_support.postgres, postgres_support.database_url

DOLLAR = 10**9
TALKATIVE = Reply("Blah", output_tokens=10**6, delay_seconds=0.01)
# A call for 10,000 tokens costs 20,000,000 and a little for its prompt.
TEN_CALLS = 202_000_000


async def crowd(rigs, token=None):
    for rig in rigs:
        rig.reply = TALKATIVE
        rig.configure({"default": {"max_output_tokens": 10_000}}, concurrent_calls=200)
    calls = [
        rigs[number % len(rigs)].post(token=token, stream=number % 3 == 0) for number in range(200)
    ]
    return Counter(response.status for response in await asyncio.gather(*calls))


@pytest.mark.parametrize(
    "cap",
    ["wallet", "total", "per_day", "per_month", "per_agent", "per_lineage", "episode", "subagent"],
)
async def test_200_calls_at_once_on_money_for_ten(unfunded, db, cap):
    rig = unfunded
    fund(db, wallets={"ada": TEN_CALLS if cap == "wallet" else 10 * DOLLAR})
    issued = rig.issue(cap=TEN_CALLS if cap == "episode" else DOLLAR)
    if cap == "subagent":
        issued = db.write_sync(permits.issue_child, issued.permit, cap=TEN_CALLS, label="helper")
    elif cap not in ("wallet", "episode"):
        fund(db, **{cap: to_text(TEN_CALLS)})

    statuses = await crowd([rig], issued.token)

    assert statuses.keys() == {200, 402}
    assert sum(bill.output_tokens == 10_000 for bill in rig.provider.bills) == 10
    assert rig.spent() == rig.billed() <= TEN_CALLS
    assert not rig.open_holds()
    assert db.read_sync(verify).ok


async def test_two_gateways_on_one_database_share_the_wallet(each_database_url, tmp_path):
    from lamarck_ledger.db import Database

    first, second = (Database(each_database_url, tmp_path / "keys") for _ in range(2))
    first.create_all()
    fund(first, wallets={"ada": TEN_CALLS})
    async with open_rig(first, tmp_path) as one, open_rig(second, tmp_path) as other:
        statuses = await crowd([one, other], one.token)
        assert 10 <= statuses[200] == len(one.provider.bills) + len(other.provider.bills)
        assert one.spent() == one.billed() + other.billed() <= TEN_CALLS
        assert first.read_sync(transcripts.outcome, "run-1").served == statuses[200]
        assert first.read_sync(transcripts.search, "hELLO", agent="ada")
        assert len(one.entries()) == 200 + statuses[200]
        await retention.prune(first, GatewaySettings(kept_transcript_bytes=1, transcript_days=1))
        assert first.write_sync(transcripts.erase, "ada") == 200 + statuses[200]
    assert first.read_sync(verify).ok
    first.close()
    second.close()


async def test_the_output_cap_is_lowered_to_what_the_wallet_covers(unfunded, db):
    fund(db, wallets={"ada": 3_000_000})
    unfunded.reply = TALKATIVE
    assert (await unfunded.post(max_tokens=5000)).status == 200
    assert 1000 < unfunded.provider.requests[0].output_cap < 1500
    assert unfunded.billed() <= 3_000_000

    refused = await unfunded.post(
        max_tokens=5000, messages=[{"role": "user", "content": "x" * 200}]
    )
    assert (refused.status, refused.headers["x-should-retry"]) == (402, "false")
    assert len(unfunded.provider.requests) == 1


async def test_calls_that_fit_one_after_another_wait_and_keep_their_whole_cap(unfunded, db):
    fund(db, wallets={"ada": 15_000_000})
    unfunded.reply = Reply("Short", delay_seconds=0.01)
    responses = await asyncio.gather(*[unfunded.post(max_tokens=5000) for _ in range(12)])
    assert [response.status for response in responses] == [200] * 12
    assert {request.output_cap for request in unfunded.provider.requests} == {5000}


async def test_a_call_that_has_waited_in_vain_takes_what_is_left_or_may_retry(unfunded, db):
    rig, resume = unfunded, threading.Event()
    fund(db, wallets={"ada": 15_000_000})
    rig.configure(hold_wait_seconds=0)
    rig.reply = Reply("Slow", pause_after_events=0, resume=resume)
    slow = [asyncio.create_task(rig.post(max_tokens=5000)) for _ in range(2)]
    await until(lambda: len(rig.provider.requests) == 2)
    refused = await rig.post(max_tokens=5000)
    resume.set()
    await asyncio.gather(*slow)
    assert (refused.status, refused.headers["x-should-retry"]) == (402, "true")
    assert min(request.output_cap for request in rig.provider.requests) < 2500


async def test_a_cap_lowered_below_what_is_spent_stops_the_next_call(rig, db):
    assert (await rig.post()).status == 200
    fund(db, per_day="0.000001")
    refused = await rig.post()
    assert refused.status == 402
    assert "lamarck set budget.per_day" in refused.said


async def test_a_long_cached_conversation_is_held_by_its_real_count(unfunded, db):
    rig, talk = unfunded, []
    fund(db, wallets={"ada": 110_000_000})
    rig.reply = lambda request: Reply("OK", cache_read_tokens=max(0, len(request.text) // 4 - 2600))
    for turn in range(12):
        talk += [{"role": "user", "content": f"{turn} " + "some words " * 900}]
        assert (await rig.post(messages=talk, max_tokens=100)).status == 200
        talk += [{"role": "assistant", "content": "OK"}]
    # By its bytes alone, the last prompt would have needed more than the wallet ever had.
    assert len(json.dumps(talk)) * 1250 > 110_000_000
    assert rig.spent() == rig.billed()


async def test_the_hold_covers_long_context_rates_and_every_choice(rig):
    dear = {"input": 4, "output": 8, "above_tokens": 1000}
    rig.configure({"default": {"long_price": dear}})
    rig.reply = Reply("x", input_tokens=3000, output_tokens=300, ignore_cap=True)
    await rig.post(
        messages=[{"role": "user", "content": "\N{SNOWMAN}" * 1000}], max_tokens=100, n=3
    )
    assert rig.spent() == 3000 * 4000 + 300 * 8000
    assert rig.db.read_sync(pauses.paused_models) == []


async def test_hour_long_cache_writes_are_held_at_their_rate(rig):
    rig.reply = Reply(no_usage=True)
    costs = []
    for ttl in ("5m", "1h"):
        before = rig.spent()
        await rig.post(
            "/v1/messages", max_tokens=1, cache_control={"type": "ephemeral", "ttl": ttl}
        )
        costs.append(rig.spent() - before - 2000)
    assert costs[1] * 1250 == costs[0] * 2000


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("chat/completions", "default"),
        ("chat/completions", "claude"),
        ("responses", "default"),
        ("messages", "claude"),
    ],
)
async def test_cached_and_reasoning_tokens_are_counted_once_at_their_own_rates(
    rig, path, model, stream
):
    counts = {
        "input_tokens": 300,
        "cache_read_tokens": 200,
        "cache_write_tokens": 60,
        "output_tokens": 50,
    }
    rig.reply = Reply("Answer", reasoning="thought " * 20, **counts)
    await rig.post(f"/v1/{path}", model=model, stream=stream)
    assert rig.spent() == 40 * 1000 + 200 * 100 + 60 * 1250 + 50 * 2000


async def test_a_provider_that_bills_above_the_hold_is_recorded_and_paused(rig, db):
    rig.configure({"twin": {"name": "default-model"}})
    rig.reply = Reply("Blah", output_tokens=5000, ignore_cap=True)
    assert (await rig.post(max_tokens=10)).status == 200
    assert rig.spent() == rig.billed() > 10_000_000
    [flag] = db.read_sync(flags.list_flags, kinds=["model_paused"])
    assert "lamarck models resume default" in flag.summary

    rig.reply = Reply("Fine")
    assert [(await rig.post(model=alias)).status for alias in ("default", "twin", "claude")] == [
        503,
        503,
        200,
    ]
    assert len(rig.provider.requests) == 2
    with pytest.raises(NotFound, match="Paused models: default"):
        db.write_sync(pauses.resume_model, "claude")
    db.write_sync(pauses.resume_model, "default")
    assert (await rig.post()).status == 200
    assert db.read_sync(flags.list_flags, kinds=["model_paused"]) == []


async def test_an_unpriced_model_is_refused_and_a_known_one_needs_no_price(rig):
    rig.configure({"default": {"price": None}, "known": {"price": None, "name": "gpt-4o-mini"}})
    refused = await rig.post()
    assert (refused.status, "No price is known" in refused.said) == (503, True)
    assert not rig.provider.requests

    rig.reply = Reply("Hi", input_tokens=100, output_tokens=10)
    assert (await rig.post(model="known")).status == 200
    assert rig.spent() == 100 * 150 + 10 * 600


async def test_a_local_model_costs_no_real_money(rig, db):
    rig.configure({"default": {"local": True, "price": PRICE}})
    await rig.post()
    [line] = db.read_sync(statement, by="model")
    assert (line.spent, line.spent_notional) == (0, rig.billed())


def saying(text):
    return [{"role": "user", "content": text}]


async def test_a_prompt_too_large_for_ample_money_excuses_nothing_and_raises_no_alert(unfunded, db):
    rig = unfunded
    fund(db, wallets={"ada": DOLLAR}, per_day="0.10")
    refused = await rig.post(messages=saying("x" * 200_000))
    assert (refused.status, "Send less" in refused.said) == (402, True)
    assert db.read_sync(transcripts.outcome, "run-1").refused_for_budget == 0
    assert db.read_sync(flags.list_flags, kinds=["budget_reached"]) == []

    # Once the run has used most of the money, the same refusal is a real shortage.
    rig.reply = Reply("OK", input_tokens=60_000)
    assert (await rig.post(messages=saying("y" * 60_000), max_tokens=10)).status == 200
    assert (await rig.post(messages=saying("x" * 200_000))).status == 402
    assert db.read_sync(transcripts.outcome, "run-1").refused_for_budget == 1
    assert db.read_sync(flags.list_flags, kinds=["budget_reached"])


async def test_a_wallet_too_small_for_an_ordinary_call_excuses_the_run(unfunded, db):
    fund(db, wallets={"ada": 10_000_000})
    assert (await unfunded.post(messages=saying("x" * 20_000))).status == 402
    assert db.read_sync(transcripts.outcome, "run-1").refused_for_budget == 1


@pytest.mark.parametrize(("counted", "status"), [(3000, 200), (5, 402)])
async def test_tools_that_were_counted_once_are_held_by_that_count(unfunded, db, counted, status):
    """A count too low to be true, as from a server that omits what it cached, is not trusted."""
    rig, poor = unfunded, unfunded.issue("bob", "run-2").token
    fund(db, wallets={"ada": DOLLAR, "bob": 6_000_000})
    described = {"description": "Does one thing well. " * 20}
    tools = [{"type": "function", "function": {"name": f"t{n}"} | described} for n in range(24)]
    task = [{"role": "system", "content": "You are Bob."}, *saying("Another task")]
    assert (await rig.post(token=poor, tools=tools, messages=task)).status == 402

    rig.reply = Reply("OK", input_tokens=counted)
    assert (await rig.post(tools=tools)).status == 200
    assert (await rig.post(token=poor, tools=tools, messages=task)).status == status
    assert (await rig.post(token=poor, tools=tools[1:], messages=task)).status == 402
    assert db.read_sync(pauses.paused_models) == []
