"""What real providers send and the scripted one does not."""

import json
import random
from itertools import pairwise

import pytest

from lamarck_gateway.models import prompts
from lamarck_gateway.models.dialects.base import Tally
from lamarck_gateway.models.preparing import CHAT, MESSAGES, RESPONSES
from lamarck_gateway.models.pricing import Tokens, rates_for
from lamarck_gateway.models.settings import ModelSettings
from lamarck_gateway.models.streams import Relay
from lamarck_gateway.secrets.redaction import Redactor

OFFICIAL = {
    "openai": ModelSettings(name="gpt-4o-mini"),
    "anthropic": ModelSettings(name="claude-sonnet-4-5", api="anthropic"),
}


def relayed(dialect, pieces):
    tally = Tally()
    relay = Relay(dialect, tally, Redactor(), client=dialect, asked={})
    written = b"".join(map(relay.feed, pieces)) + relay.finish()
    return [
        json.loads(line[5:]) for line in written.split(b"\n") if line.startswith(b"data: {")
    ], tally


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_unknown_events_and_fields_pass_wherever_the_bytes_are_cut(newline):
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}},
        {"type": "ping"},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": "Ünï ☃."},
        },
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "signature_delta", "signature": "abc"},
        },
        {"type": "not_yet_invented", "field": [1]},
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 4}},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"input_tokens": None, "output_tokens": 9},
        },
        {"type": "message_stop"},
    ]
    frames = [
        f": comment\nevent: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n"
        for e in events
    ]
    data, cuts = "".join(frames).replace("\n", newline).encode(), random.Random(0)
    for _ in range(30):
        places = [0, *sorted(cuts.sample(range(len(data)), 60)), len(data)]
        passed, tally = relayed(MESSAGES, [data[a:b] for a, b in pairwise(places)])
        assert passed == events
        assert MESSAGES.tokens(tally.usage) == Tokens(5, 9)


def test_a_running_count_is_no_bill_until_the_reply_has_finished():
    chunk = {
        "choices": [{"index": 0, "delta": {"content": "a"}}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 1},
    }
    _, tally = relayed(CHAT, [f"data: {json.dumps(chunk)}\n\n".encode()])
    assert (tally.usage_is_final, tally.ended) == (False, False)


def test_tokens_that_show_only_in_iterations_or_in_the_total_are_billed():
    steps = [{"input_tokens": 900, "output_tokens": 80}, {"input_tokens": 10, "output_tokens": 5}]
    assert MESSAGES.tokens(steps[1] | {"iterations": steps}) == Tokens(910, 85)
    assert CHAT.tokens(
        {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    ) == Tokens(10, 105)


def test_hour_long_cache_writes_cost_their_published_rate():
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 30}
    tokens = MESSAGES.tokens(usage | {"cache_creation": {"ephemeral_1h_input_tokens": 10}})
    assert rates_for(OFFICIAL["anthropic"]).cost(tokens) == 20 * 3750 + 10 * 6000


def test_the_price_tier_is_pinned_on_the_providers_own_servers():
    for dialect, tier in [(CHAT, "default"), (RESPONSES, "default"), (MESSAGES, "standard_only")]:
        assert dialect.address({}, OFFICIAL[dialect.api], 5)["service_tier"] == tier
    assert CHAT.address({"max_tokens": 9}, OFFICIAL["openai"], 5).keys() == {
        "model",
        "max_completion_tokens",
        "service_tier",
    }


def test_a_lowered_cap_takes_the_thinking_budget_with_it():
    body = {"max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": 8000}}
    assert MESSAGES.address(body, OFFICIAL["anthropic"], 4000)["thinking"]["budget_tokens"] == 2000
    assert "thinking" not in MESSAGES.address(body, OFFICIAL["anthropic"], 500)


def test_no_bill_within_a_quotes_bounds_costs_more_than_the_quote():
    draws = random.Random(0)

    def price():
        return {
            name: draws.randrange(10**4) / 1000
            for name in ("input", "output", "cache_read", "cache_write")
        }

    for _ in range(500):
        rates = rates_for(
            ModelSettings(name="m", price=price(), long_price=price() | {"above_tokens": 500})
        )
        bound, cap, long_cache = draws.randrange(1000), draws.randrange(1000), draws.random() < 0.5
        quote = rates.quote(bound, long_cache=long_cache)
        money = draws.randint(quote.cost(0), quote.cost(cap))
        written, cached, sent = sorted(
            draws.choice([bound, draws.randint(0, bound)]) for _ in range(3)
        )
        tokens = Tokens(
            sent, quote.output_within(money, cap), cached - written, written, written * long_cache
        )
        assert rates.cost(tokens) <= money


def test_the_bound_covers_tools_written_out_again_with_spacing_and_escapes():
    schema = {"properties": {f"é{n}": {"enum": [1, "ü😀"]} for n in range(300)}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]
    [part] = prompts.cut(CHAT, {"messages": [], "tools": tools}).parts
    assert part.byte_bound() >= len(json.dumps(tools))
