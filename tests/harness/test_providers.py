"""What real providers demand of a request. They are scripted, from their published rules."""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import pytest

from benchmarks.harness_agents import TEMPLATE
from lamarck_boot.scripted import Reply, ToolCall
from tests.harness.rig import Turns, call, is_summary
from tests.harness.test_context import long_work
from tests.harness.test_faults import written

NO_PREFILL = "This model does not support assistant message prefill."


def refusing(broken, message, script):
    return lambda request: Reply(message, status=400) if broken(request.body) else script(request)


def roles(body):
    return [message["role"] for message in body["messages"]]


@pytest.mark.parametrize("reply", ["print(6 * 7)", "Here it is:", "```python"])
@pytest.mark.parametrize("approach", ["program", "expression"])
def test_a_model_that_refuses_a_prefill_still_answers(alone, approach, reply):
    turns = Turns(Reply(reply), Reply("Here it is:\n```python\nprint(6 * 7)\n```"))
    script = refusing(lambda body: roles(body)[-1] == "assistant", NO_PREFILL, turns)
    assert alone.wake(script, knobs={"approach": approach}).output == "42\n"
    assert len(turns.requests) == (1 if reply.startswith("print") else 2)


def test_a_reasoning_model_that_refuses_options_and_a_small_cap_still_answers(alone):
    script = Turns(Reply("```python\nprint(42)\n```"))
    for broken, message in (
        (lambda body: body["max_tokens"] < 999, "Could not finish the message because max_tokens"),
        (lambda body: "stop" in body, "Unsupported parameter: 'stop'"),
        (lambda body: "temperature" in body, "Unsupported value: 'temperature'"),
    ):
        script = refusing(broken, message, script)
    assert alone.wake(script, knobs={"approach": "expression"}).output == "42\n"


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda body: "tools" in body, "Function tools with reasoning_effort are not supported"),
        (lambda body: "tools" in body, '"auto" tool choice requires --enable-auto-tool-choice'),
        (lambda body: "stream" in body, "Your organization must be verified to stream this model"),
        (lambda body: ("tool", "user") in pairwise(roles(body)), "Unexpected role 'user' after"),
        (lambda body: "reasoning_content" in str(body), "'reasoning_content' is unsupported"),
    ],
)
def test_a_refusal_is_met_once_and_the_work_goes_on(alone, broken, message):
    def step(request):
        native = replace(call("shell", command="touch made"), reasoning="Hm.")
        return native if "tools" in request.body else Reply(written("touch made"))

    turns = Turns(step, Reply(), step)
    run = alone.wake(refusing(broken, message, turns), knobs={"reflect": "never"})
    assert run.output == "done\n" and (alone.genome / "made").exists()
    assert len(run.requests) == len(turns.requests) + 1


def test_a_call_that_the_provider_could_not_parse_is_asked_for_again(alone):
    assert alone.wake(Turns(Reply("Failed to call a function.", status=400))).output == "done\n"


def test_a_model_that_will_not_stop_calling_tools_is_asked_without_them(alone):
    def script(request):
        return call("shell", command="expr 6 + 1") if "tools" in request.body else Reply("seven")

    assert alone.wake(script, knobs={"max_steps": 1}).output == "seven\n"


def test_every_parameter_has_a_type(alone):
    tools = alone.wake(Turns()).requests[0].body["tools"]
    schemas = [each for t in tools for each in t["function"]["parameters"]["properties"].values()]
    assert any("enum" in each for each in schemas) and all("type" in each for each in schemas)


def piece(arguments, name=None, **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("{", "a", index=0, id="x"), piece("{}", "b", index=1, id="y"), piece("}", index=0)],
        [piece("{}", "a", index=0, id="x"), piece("{}", "b", index=0, id="y")],
        [piece("{}", "a", index=0, id=""), piece("{}", "b", index=0, id="")],
        [piece("{", "a", id="x"), piece("}"), piece("{", "b", id="y"), piece("}", "b", id="y")],
    ],
    ids=["interleaved", "one index", "one index and no ids", "no index"],
)
def test_streamed_parallel_calls_stay_apart(pieces):
    events = [{"choices": [{"delta": {"tool_calls": [each]}}]} for each in pieces]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]"
    code = (
        "import sys, json, replies; print(json.dumps(replies.read_stream(sys.stdin.buffer).calls))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", code], cwd=TEMPLATE / "harness", input=stream, text=True
    )
    assert [each["function"] for each in json.loads(printed)] == [
        {"name": name, "arguments": "{}"} for name in "ab"
    ]


def blocks(message, kind):
    return [block for block in message["content"] if block["type"] == kind]


def unmarked(messages):
    return [
        [{key: block[key] for key in block if key != "cache_control"} for block in each["content"]]
        for each in messages
    ]


async def test_a_long_troubled_episode_keeps_to_anthropics_rules(start_colony):
    model = {"api": "anthropic", "context_tokens": 8000}
    colony = await start_colony({"models": {"default": model}})
    await colony.spawn("ada")
    both = Reply(tool_calls=[ToolCall("todo"), ToolCall("shell", {"command": "true"})])
    trouble = [both, replace(both, cut_off=True), Reply(), call("no such.tool")]
    replies = enumerate([*trouble, *long_work(25)])
    turns = Turns(*(replace(reply, reasoning=f"{n}.") for n, reply in replies))
    colony.script.reply = lambda request: replace(
        turns(request), input_tokens=len(json.dumps(request.body)) // 4
    )
    assert (await colony.wake("ada", "Do it."))["output"] == "done\n"
    assert any(map(is_summary, colony.model.requests))

    asked = [request.body["messages"] for request in turns.requests]
    for messages in asked:
        assert messages[0]["role"] == messages[-1]["role"] == "user"
        for n, (before, after) in enumerate(pairwise(messages)):
            assert after["content"] and all(b["text"].strip() for b in blocks(after, "text"))
            answered = [block["tool_use_id"] for block in blocks(after, "tool_result")]
            assert answered == [block["id"] for block in blocks(before, "tool_use")]
            for thought in blocks(after, "thinking"):  # valid only after the prompt that led to it
                assert unmarked(messages[: n + 1]) == unmarked(asked[int(thought["thinking"][:-1])])
    assert [block["signature"] for block in blocks(asked[1][1], "thinking")] == ["scripted"]
