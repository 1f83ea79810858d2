"""Clients and providers that fail, and what each failure costs."""

import asyncio
import socket
import threading
import time
from dataclasses import replace

import pytest

from lamarck_boot.scripted import Reply, ToolCall
from lamarck_gateway import permits
from lamarck_gateway.models import server, transcripts
from lamarck_gateway.models.probe import probe
from lamarck_gateway.models.settings import ModelSettings
from lamarck_gateway.models.transcripts import Outcome
from lamarck_ledger import flags
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.money import holds, pages
from lamarck_ledger.money.accounts import TREASURY, standing
from lamarck_ledger.money.journal import Kind
from tests.support.gateway import HELLO, PROVIDER_KEY, open_rig, until

PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages"]
LONG = "word " * 200


def charges(rig):
    return [(e.amount, e.held) for e in reversed(rig.db.read_sync(pages.entries, kind=Kind.MODEL))]


def assert_charged_the_hold(rig):
    [(amount, held)] = charges(rig)
    assert amount == held > rig.billed() > 0


def in_turn(*replies):
    remaining = iter(replies)
    return lambda _: next(remaining)


@pytest.mark.parametrize("path", PATHS)
async def test_a_client_that_hangs_up_pays_the_true_bill(rig, path):
    resume = threading.Event()
    rig.reply = Reply(LONG, pause_after_events=6, resume=resume)
    async with rig.open(path, stream=True) as response:
        assert await response.content.readany()
        response.close()
    await rig.post("/v1/nothing")
    resume.set()
    await until(rig.statuses)
    assert rig.spent() == rig.billed() > 0
    assert rig.entries()[-1].data["text"] == LONG


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
async def test_with_no_usage_the_hold_is_charged(rig, path, stream):
    rig.reply = Reply("Free?", no_usage=True)
    assert "Free?" in (await rig.post(path, stream=stream)).said
    assert_charged_the_hold(rig)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(LONG, die_after_events=5),
        Reply(LONG, error_after_events=5),
        Reply(LONG, status=200, input_tokens=0),
        Reply(LONG, input_tokens=10, cache_read_tokens=500),
    ],
)
async def test_a_broken_stream_or_an_impossible_count_is_charged_the_hold(rig, reply):
    rig.reply = reply
    await rig.post(stream=True)
    [(amount, held)] = charges(rig)
    assert amount == held > 0


async def test_a_stream_that_dies_after_its_bill_is_charged_that_bill(rig):
    rig.reply = Reply("Hi", die_after_events=5)
    assert "event: error" in (await rig.post("/v1/messages", stream=True)).said
    assert rig.spent() == rig.billed()


@pytest.mark.parametrize("reply", [Reply("Hi", die_after_events=0), Reply("Hi", delay_seconds=60)])
async def test_a_call_that_may_have_been_billed_is_charged_and_not_repeated(rig, reply):
    rig.configure(timeout_seconds=2 if reply.delay_seconds else 60)
    rig.reply = reply
    assert (await rig.post()).status in (502, 504)
    assert_charged_the_hold(rig)


@pytest.mark.parametrize(
    ("status", "shown", "attempts", "outcome"),
    [
        (400, 400, 1, Outcome(0, 0, 0)),
        (401, 503, 1, Outcome(0, 0, 1)),
        (307, 503, 1, Outcome(0, 0, 1)),
        (429, 429, 3, Outcome(0, 0, 1)),
        (529, 529, 3, Outcome(0, 0, 1)),
    ],
)
async def test_a_rejected_call_is_free(rig, status, shown, attempts, outcome):
    headers = {"location": f"{rig.provider.url}/v1/chat/completions"}
    rig.reply = Reply(f"Bad key {PROVIDER_KEY}", status=status, headers=headers)
    response = await rig.post()
    assert (response.status, len(rig.provider.requests), rig.spent()) == (shown, attempts, 0)
    assert replace(rig.db.read_sync(transcripts.outcome, "run-1"), last_failure="") == outcome
    assert PROVIDER_KEY not in response.said + repr(rig.entries())
    assert not rig.open_holds()


async def test_a_provider_that_cannot_be_reached_is_free(rig):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        rig.configure({"default": {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"}})
        assert (await rig.post()).status == 502
    assert (rig.spent(), rig.statuses()) == (0, ["retried", "retried", "provider_failed"])


async def test_retry_after_is_waited_out_unless_it_is_long(rig):
    rig.reply = in_turn(Reply(status=429, headers={"retry-after": "0.3"}), Reply("At last"))
    started = time.monotonic()
    assert "At last" in (await rig.post()).said
    assert time.monotonic() - started >= 0.3
    assert rig.db.read_sync(transcripts.outcome, "run-1") == Outcome(1, 0, 0)

    rig.reply = in_turn(Reply(status=429, headers={"retry-after": "3600"}))
    assert (await rig.post()).headers["retry-after"] == "3600"


async def test_a_fall_back_is_held_and_charged_at_its_own_price(rig):
    rig.configure(
        {"default": {"fallbacks": ["claude"]}, "claude": {"price": {"input": 10, "output": 50}}}
    )
    served = Reply("Stand-in", input_tokens=100, output_tokens=10)
    rig.reply = lambda request: Reply(status=503) if request.dialect == "chat" else served
    assert "Stand-in" in (await rig.post(stream=True, max_tokens=1000)).said
    *failed, (cost, held) = charges(rig)
    assert [amount for amount, _ in failed] == [0, 0, 0]
    assert (cost, held > 50_000_000 > failed[0][1]) == (1_500_000, True)


async def test_a_missing_key_is_flagged_and_falls_back(rig):
    rig.configure({"default": {"key_env": "ABSENT", "fallbacks": ["claude"]}})
    assert (await rig.post()).status == 200
    [flag] = rig.db.read_sync(flags.list_flags)
    assert ("ABSENT" in flag.summary, flag.agent) == (True, None)


async def test_a_pinned_run_and_its_sub_agents_get_one_model_whatever_they_ask(rig):
    rig.configure({"claude": {"fallbacks": ["default"]}})
    pinned = rig.issue(model="claude")
    child = rig.db.write_sync(permits.issue_child, pinned.permit, cap=None, label="helper")
    assert (await rig.post(token=pinned.token, model="default")).status == 200
    assert (await rig.post(token=child.token, model="anything")).status == 200
    rig.reply = Reply(status=500)
    assert (await rig.post(token=pinned.token)).status == 500
    assert {request.body["model"] for request in rig.provider.requests} == {"claude-model"}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ending", ["stop", "revoke", "expire", "close"])
async def test_an_open_call_is_cut_and_settled_at_once(rig, clock, ending, stream):
    rig.reply = Reply(LONG, pause_after_events=5)
    call = asyncio.create_task(rig.post(stream=stream))
    await until(lambda: rig.provider.bills)
    if ending == "stop":
        rig.stop.engage("A test")
    elif ending == "revoke":
        await rig.db.write(permits.revoke_agent, "ada")
    elif ending == "expire":
        clock.advance(7200)
    else:
        await rig.gateway.close()
    assert '"not_permitted"' in (await call).said
    assert_charged_the_hold(rig)
    assert (rig.statuses(), rig.open_holds()) == (["cut"], [])
    if ending != "close":
        assert (await rig.post()).status in (401, 403)
        assert (await rig.post(forbidden=1)).status in (401, 403)
        assert (len(rig.provider.requests), len(rig.entries())) == (1, 2)


async def test_unusable_settings_pause_spending_and_stay_private(rig):
    rig.rules = LamarckError("line 3: private words")
    response = await rig.post()
    assert (response.status, "private" in response.said) == (503, False)
    assert (rig.provider.requests, rig.statuses()) == ([], ["provider_failed"])
    rig.configure()
    assert (await rig.post()).status == 200


async def test_a_permit_without_models_is_refused(rig):
    token = rig.issue(endpoints=[permits.Endpoint.EGRESS]).token
    assert (await rig.post(token=token)).status == 403
    assert not rig.provider.requests


async def test_one_agent_cannot_take_every_slot(rig):
    resume = threading.Event()
    rig.configure(concurrent_calls=2)
    rig.reply = lambda request: Reply(
        "Hi", pause_after_events=0 if "Hello" in request.text else None, resume=resume
    )
    greedy = [asyncio.create_task(rig.post()) for _ in range(6)]
    await until(lambda: len(rig.provider.requests) >= 2)
    other = await rig.post(
        token=rig.issue("bob", "run-2").token, messages=[HELLO[0] | {"content": "Me"}]
    )
    assert (other.status, len(rig.provider.requests)) == (200, 3)
    resume.set()
    assert {response.status for response in await asyncio.gather(*greedy)} == {200}


async def test_the_rate_limit_is_each_agents_own_and_counts_large_bodies_more(rig):
    rig.configure(calls_per_minute=3)
    responses = [await rig.post() for _ in range(4)]
    assert [response.status for response in responses] == [200, 200, 200, 429]
    assert 1 <= int(responses[-1].headers["retry-after"]) <= 20
    bob = rig.issue("bob", "run-2").token
    assert (await rig.post(token=bob, data=b" " * 2**20)).status == 400
    assert (await rig.post(token=bob)).status == 429


async def test_upkeep_charges_a_lost_gateways_hold_and_prunes(
    rig, db, clock, tmp_path, monkeypatch
):
    await rig.post()
    spender = holds.Spender(TREASURY, None, None, "lost")
    db.write_sync(
        holds.hold,
        key="lost",
        spender=spender,
        model="m",
        notional=False,
        amount=7,
        lease_seconds=60,
    )
    clock.advance(3 * 86_400)
    monkeypatch.setattr(server, "UPKEEP_SECONDS", 0.01)
    async with open_rig(db, tmp_path) as other:
        await until(lambda: rig.spent("lost") == 7)
        assert rig.entries()
        other.configure(transcript_days=2)
        await until(lambda: not rig.entries())


@pytest.mark.parametrize(
    ("reply", "ok", "words"),
    [
        (Reply(LONG), True, "honours the output cap"),
        (Reply("No."), True, "untested"),
        (Reply(LONG, ignore_cap=True), False, "cap_field"),
        (Reply(LONG, no_usage=True), False, "no usage"),
        (Reply(status=401), False, "check its key"),
    ],
)
@pytest.mark.parametrize("alias", ["default", "claude"])
async def test_the_probe_is_paid_by_the_treasury(rig, alias, reply, ok, words):
    rig.reply = reply
    before = rig.db.read_sync(standing, TREASURY).balance
    result = await probe(rig.db, rig.gateway.address, alias)
    assert (result.ok, words in result.detail) == (ok, True)
    assert before - rig.db.read_sync(standing, TREASURY).balance == result.cost >= rig.billed()


async def test_an_embedding_model_is_probed_for_a_vector(rig):
    assert (await probe(rig.db, rig.gateway.address, "default", embeddings=True)).ok
    assert [request.dialect for request in rig.provider.requests] == ["embeddings"]


@pytest.mark.parametrize("model", ["default", "claude"])
async def test_a_provider_that_ignores_stream_still_reaches_a_streaming_client(rig, model):
    rig.reply = Reply(f"Key {PROVIDER_KEY}", [ToolCall("f", {"a": 1})], ignore_stream=True)
    options = {"messages": HELLO, "stream_options": {"include_usage": True}}
    async with rig.openai().chat.completions.stream(model=model, **options) as stream:
        whole = await stream.get_final_completion()
    message = whole.choices[0].message
    assert (message.content, message.tool_calls[0].function.name) == ("Key [REDACTED]", "f")
    assert whole.usage.prompt_tokens == rig.provider.bills[0].input_tokens
    assert "no_streaming" in (await rig.post("/v1/messages", stream=True)).said
    assert rig.spent() == rig.billed()


async def test_a_wrong_address_names_the_setting(rig):
    rig.configure({"default": {"base_url": f"{rig.provider.url}/wrong"}})
    assert "models.default.base_url" in (await rig.post()).said


@pytest.mark.parametrize("key", ["sk-abc123", "gsk_" + "aB3" * 16, "0123456789abcdef", "$MY_KEY"])
def test_a_key_pasted_in_place_of_its_variable_is_refused(key):
    assert ModelSettings(name="m", key_env="my_key").key_env == "my_key"
    with pytest.raises(ValueError, match="must name an environment variable"):
        ModelSettings(name="m", key_env=key)


async def test_a_rejection_that_came_after_the_model_wrote_is_not_free(rig):
    rig.reply = Reply("Could not finish the message because max_tokens was reached.", status=400)
    assert (await rig.post(max_tokens=100)).status == 400
    assert rig.spent() > 100 * 2000
